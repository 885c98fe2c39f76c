//! The phases of a job. The engine announces them; the command line shows and times them.

use std::{
    cell::RefCell,
    io::{IsTerminal, stderr},
    thread,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Quick jobs show no progress at all.
const PATIENCE: Duration = Duration::from_millis(400);

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Watch {
    starts: Vec<(&'static str, Instant)>,
    spinner: Option<ProgressBar>,
}

pub fn listen() {
    opscope_engine::progress::listen(start_phase);
}

/// Shows nothing unless this thread is watched.
fn start_phase(name: &'static str) {
    crate::interrupt::check();
    WATCH.with_borrow_mut(|watch| {
        let Some(watch) = watch else { return };
        watch.starts.push((name, Instant::now()));
        watch.spinner.get_or_insert_with(spinner).set_message(name);
    });
}

/// Takes the display off the terminal, to make way for output. The next phase brings it back.
pub fn clear() {
    if let Some(spinner) = WATCH.with_borrow_mut(|watch| watch.as_mut()?.spinner.take()) {
        spinner.finish_and_clear();
    }
}

/// Does `job`, showing its phases if standard error is a terminal, and returns how long each took.
pub fn watch<T>(job: impl FnOnce() -> T) -> (T, Vec<(&'static str, Duration)>) {
    listen();
    WATCH.set(Some(Watch::default()));
    let result = job();
    let end = Instant::now();
    clear();
    let starts = WATCH.take().unwrap_or_default().starts;
    let ends = starts.iter().skip(1).map(|&(_, start)| start).chain([end]);
    (result, starts.iter().zip(ends).map(|(&(name, start), end)| (name, end - start)).collect())
}

/// A spinner that appears once the job has lasted long enough to need one.
fn spinner() -> ProgressBar {
    let spinner = ProgressBar::hidden();
    if stderr().is_terminal() {
        let waiting = spinner.downgrade();
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            if let Some(spinner) = waiting.upgrade().filter(|spinner| !spinner.is_finished()) {
                let style = ProgressStyle::with_template("{spinner:.cyan} {msg}… {elapsed:.dim}");
                spinner.set_style(style.expect("the template is valid"));
                spinner.set_draw_target(ProgressDrawTarget::stderr());
                spinner.enable_steady_tick(Duration::from_millis(80));
            }
        });
    }
    spinner
}
