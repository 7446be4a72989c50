//! WASI 0.2 with nothing behind it, so that the output of a stock toolchain loads.
//!
//! There are no files, sockets, arguments or environment. The wall clock is the snapshot's, random
//! numbers are seeded by it, a wait takes no time, and stdout and stderr go to the plugin's log.
//!
//! The answers are made to fit the types that a component imports. wasmtime-wasi would block on
//! a runtime of its own within ours, sleep for real, and compile all that must not be reachable.

use wasmtime::{
    Result, StoreContextMut, bail,
    component::{
        Component, Linker, Resource, ResourceType, Type, Val,
        types::{ComponentFunc, ComponentItem},
    },
    ensure, format_err,
};

use crate::{
    contract::WASI,
    state::State,
    wasi_state::{Handle, Wasi},
};

/// They take the host's memory, and not the plugin's.
const MOST_HANDLES: usize = 10_000;
const MOST_RANDOM_BYTES: u64 = 64 << 10;
/// In nanoseconds, for each look at the monotonic clock, so that a wait for it ends.
const TICK: u64 = 1000;

/// Defines each of the component's WASI imports.
pub fn link(linker: &mut Linker<State>, component: &Component) -> Result<()> {
    let (engine, kind) = (component.engine(), component.component_type());
    for (import, item) in kind.imports(engine) {
        let (Some(versioned), ComponentItem::ComponentInstance(items)) =
            (import.strip_prefix(WASI), item.ty)
        else {
            continue;
        };
        let interface = versioned.split('@').next().unwrap_or_default();
        let mut instance = linker.instance(import)?;
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => {
                    instance.resource(name, ResourceType::host::<Handle>(), |mut store, id| {
                        store.data_mut().wasi.handles.remove(&id);
                        Ok(())
                    })?
                }
                ComponentItem::ComponentFunc(_) => {
                    let function = format!("{interface} {}", name.trim_start_matches("[method]"));
                    instance.func_new(name, move |store, kind, params, results| {
                        let answer = Call { store, kind }.answer(&function, params)?;
                        for (place, answer) in results.iter_mut().zip(answer) {
                            *place = answer;
                        }
                        Ok(())
                    })?
                }
                _ => {}
            }
        }
    }
    Ok(())
}

struct Call<'a> {
    store: StoreContextMut<'a, State>,
    kind: ComponentFunc,
}

fn ok(value: Option<Val>) -> Val {
    Val::Result(Ok(value.map(Box::new)))
}

fn datetime(seconds: u64) -> Val {
    let fields = [("seconds", Val::U64(seconds)), ("nanoseconds", Val::U32(0))];
    Val::Record(fields.map(|(name, value)| (name.into(), value)).into())
}

impl Call<'_> {
    fn wasi(&mut self) -> &mut Wasi {
        &mut self.store.data_mut().wasi
    }

    fn open(&mut self, handle: Handle) -> Result<Val> {
        let wasi = self.wasi();
        ensure!(
            wasi.handles.len() < MOST_HANDLES,
            "it holds more than {MOST_HANDLES} of WASI's handles"
        );
        wasi.last_handle = wasi.last_handle.wrapping_add(1);
        wasi.handles.insert(wasi.last_handle, handle);
        let own = Resource::<Handle>::new_own(wasi.last_handle);
        own.try_into_resource_any(&mut self.store)
            .map(Val::Resource)
    }

    /// Each resource that a call is given must pass here, or the host would go on holding it.
    fn handles(&mut self, values: &[Val]) -> Result<Vec<Handle>> {
        let mut found = Vec::new();
        for value in values {
            match value {
                Val::Resource(any) => {
                    let id = any.try_into_resource::<Handle>(&mut self.store)?.rep();
                    found.push(*self.wasi().handles.get(&id).unwrap_or(&Handle::Inert));
                }
                Val::List(items) => found.extend(self.handles(items)?),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Moves the clock on until one of them is ready, and gives the positions of all that are.
    fn wait(&mut self, pollables: &[Handle]) -> Vec<Val> {
        let due = pollables.iter().map(|handle| match handle {
            Handle::Pollable(due) => *due,
            _ => 0,
        });
        let clock = &mut self.wasi().monotonic;
        *clock = due.clone().min().unwrap_or_default().max(*clock);
        let ready = (0..).zip(due).filter(|(_, due)| due <= clock);
        ready.map(|(position, _)| Val::U32(position)).collect()
    }

    fn answer(mut self, function: &str, params: &[Val]) -> Result<Option<Val>> {
        let handles = self.handles(params)?;
        let (interface, name) = function.split_once(' ').unwrap_or_default();
        let is_random = interface.starts_with("random/");
        Ok(Some(match (interface, name, params) {
            ("cli/exit", ..) => bail!(Exited),
            (_, "get-stdout", _) => self.open(Handle::Stdout)?,
            (_, "get-stderr", _) => self.open(Handle::Stderr)?,
            (_, "output-stream.check-write", _) => ok(Some(Val::U64(4096))),
            (_, "output-stream.flush" | "output-stream.blocking-flush", _) => ok(None),
            (
                _,
                "output-stream.write" | "output-stream.blocking-write-and-flush",
                [_, Val::List(bytes)],
            ) if matches!(handles[..], [Handle::Stdout | Handle::Stderr]) => {
                let bytes = bytes.iter().filter_map(|byte| match byte {
                    Val::U8(byte) => Some(*byte),
                    _ => None,
                });
                let is_stderr = matches!(handles[..], [Handle::Stderr]);
                self.store.data_mut().output.print(is_stderr, bytes);
                ok(None)
            }
            ("clocks/wall-clock", "now", _) => datetime(self.wasi().now),
            ("clocks/wall-clock", "resolution", _) => datetime(1),
            ("clocks/monotonic-clock", "now", _) => {
                let clock = &mut self.wasi().monotonic;
                *clock = clock.saturating_add(TICK);
                Val::U64(*clock)
            }
            ("clocks/monotonic-clock", "resolution", _) => Val::U64(TICK),
            (_, "subscribe-instant", [Val::U64(due)]) => self.open(Handle::Pollable(*due))?,
            (_, "subscribe-duration", [Val::U64(span)]) => {
                let due = self.wasi().monotonic.saturating_add(*span);
                self.open(Handle::Pollable(due))?
            }
            (_, "pollable.ready", _) => {
                let clock = self.wasi().monotonic;
                Val::Bool(!matches!(handles[..], [Handle::Pollable(due)] if due > clock))
            }
            (_, "pollable.block" | "poll", _) => Val::List(self.wait(&handles)),
            (_, "insecure-seed", _) => Val::Tuple(
                [(); 2]
                    .map(|()| Val::U64(self.wasi().random.u64(..)))
                    .into(),
            ),
            (_, _, []) if is_random => Val::U64(self.wasi().random.u64(..)),
            (_, _, [Val::U64(count)]) if is_random => {
                ensure!(
                    *count <= MOST_RANDOM_BYTES,
                    "it asked for {count} random bytes at once, and may have {MOST_RANDOM_BYTES}"
                );
                let random = &mut self.wasi().random;
                Val::List((0..*count).map(|_| Val::U8(random.u8(..))).collect())
            }
            _ => {
                let kind = self.kind.results().next();
                return kind.map(|kind| self.nothing(&kind, function)).transpose();
            }
        }))
    }

    /// The value of a type that says that there is nothing, or that nothing is allowed.
    fn nothing(&mut self, kind: &Type, function: &str) -> Result<Val> {
        const REFUSALS: [&str; 4] = ["access-denied", "access", "closed", "HTTP-request-denied"];
        let unanswered =
            || format_err!("it called wasi:{function}, and the sandbox has no such thing");
        let refusal = |name: &&str| REFUSALS.contains(name);
        Ok(match kind {
            Type::List(_) => Val::List(Vec::new()),
            Type::Option(_) => Val::Option(None),
            Type::String => Val::String(String::new()),
            Type::Own(_) => self.open(Handle::Inert)?,
            Type::Result(result) => {
                let error = result.err().map(|error| self.nothing(&error, function));
                Val::Result(Err(error.transpose()?.map(Box::new)))
            }
            Type::Enum(cases) => {
                Val::Enum(cases.names().find(refusal).ok_or_else(unanswered)?.into())
            }
            Type::Variant(cases) => {
                let found = cases.cases().map(|case| case.name).find(refusal);
                Val::Variant(found.ok_or_else(unanswered)?.into(), None)
            }
            _ => return Err(unanswered()),
        })
    }
}

/// The plugin has ended its process, as Go does after a panic.
#[derive(Debug)]
pub struct Exited;

impl std::fmt::Display for Exited {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("it exited")
    }
}
