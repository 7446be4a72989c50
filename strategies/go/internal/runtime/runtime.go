// Package runtime gives the generated bindings and the host their memory.
//
// It stands in for the bindings' own runtime, which holds every reply of the host until the call
// ends, and so runs out of memory on a large cluster.
package runtime

import (
	"runtime"
	"unsafe"
)

var (
	// WASI's adapter takes its stack and its state before Go has a heap.
	early     [3 << 13]uint64
	earlyUsed uintptr
	hasHeap   bool

	// What the host has written, while only numbers point to it.
	replies []unsafe.Pointer
	// How many goroutines there were when the call began.
	alone int
)

func init() { hasHeap = true }

func words(size uintptr) uintptr { return (size + 7) / 8 }

func allocate(size uintptr) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(make([]uint64, words(size))))
}

// Allocate is called before each call of the host, and so after the last reply has been read,
// unless another goroutine is still at that.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	if len(replies) > 0 && runtime.NumGoroutine() <= alone {
		replies = nil
	}
	pointer := allocate(size)
	pinner.Pin(pointer)
	return pointer
}

// Unpin is called once an export has read its arguments.
func Unpin() {
	replies, alone = nil, runtime.NumGoroutine()
}

//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func pauseClock(isPaused bool)

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldSize, _, size uintptr) unsafe.Pointer {
	if !hasHeap {
		start := earlyUsed
		earlyUsed += words(size)
		return unsafe.Pointer(&early[start:earlyUsed][0])
	}
	// The host may not be called from here. The collector would ask it for the time of day, and
	// stays away from a pinned goroutine. The allocator reads only the clock that can be paused.
	procPin()
	pauseClock(true)
	pointer := allocate(size)
	replies = append(replies, pointer)
	pauseClock(false)
	procUnpin()
	copy(unsafe.Slice((*byte)(pointer), size), unsafe.Slice((*byte)(old), oldSize))
	return pointer
}
