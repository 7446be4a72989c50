// Package types has WIT's generic types, under the names that the generated bindings use.
package types

// The cases of an [Option] and of a [Result].
const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Unit is the value of a result that has none.
type Unit struct{}

// Tuple2 is a pair.
type Tuple2[A, B any] struct {
	F0 A
	F1 B
}

// Option may hold a value.
type Option[T any] struct {
	value T
	tag   uint8
}

// Some holds the value.
func Some[T any](value T) Option[T] { return Option[T]{value, OptionSome} }

// None holds nothing.
func None[T any]() (none Option[T]) { return }

// Tag is its case.
func (o Option[T]) Tag() uint8 { return o.tag }

// Some is its value, or the zero value.
func (o Option[T]) Some() T { return o.value }

// Get is its value, and whether it has one.
func (o Option[T]) Get() (T, bool) { return o.value, o.tag == OptionSome }

// Result holds a value or an error.
type Result[T, E any] struct {
	value T
	err   Option[E]
}

// Ok holds the value.
func Ok[T, E any](value T) Result[T, E] { return Result[T, E]{value: value} }

// Err holds the error.
func Err[T, E any](err E) Result[T, E] { return Result[T, E]{err: Some(err)} }

// Tag is its case.
func (r Result[T, E]) Tag() uint8 { return r.err.tag }

// Ok is its value, or the zero value.
func (r Result[T, E]) Ok() T { return r.value }

// Err is its error, or the zero value.
func (r Result[T, E]) Err() E { return r.err.value }
