//! Faro's log lines and panics, kept for each thread, which is to say for each simulation.

use std::cell::{Cell, RefCell};
use std::fmt::{Debug, Write};
use std::sync::Once;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

thread_local! {
    static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static PANICS: Cell<usize> = const { Cell::new(0) };
}

/// Begins this thread's log afresh.
pub fn begin() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        tracing::subscriber::set_global_default(Keeper).expect("no other subscriber is set");
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.set(PANICS.get() + 1);
            report(panic);
        }));
    });
    LINES.take();
    PANICS.take();
}

/// Adds a line, after the simulated time.
pub fn note(line: impl AsRef<str>) {
    let time = turmoil::sim_elapsed().unwrap_or_default().as_secs_f64();
    LINES.with_borrow_mut(|lines| lines.push(format!("{time:8.3} {}", line.as_ref())));
}

/// The lines so far that contain `text`.
pub fn lines(text: &str) -> Vec<String> {
    LINES.with_borrow(|lines| lines.iter().filter(|line| line.contains(text)).cloned().collect())
}

/// The panics since the last call. Tokio swallows those of tasks, so a simulation fails on any that nobody took.
pub fn take_panics() -> usize {
    PANICS.take()
}

struct Keeper;

impl Subscriber for Keeper {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("faro")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| write!(line, "{value:?}").expect("a string takes any text"));
        note(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
