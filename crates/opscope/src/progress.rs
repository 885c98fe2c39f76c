//! The phases of a job. The engine announces them; the command line shows and times them, and downloads too.

use std::{
    cell::RefCell,
    io::{IsTerminal, stderr},
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use opscope_engine::styled::{numbers, printable};

/// Quick jobs show no progress at all.
const PATIENCE: Duration = Duration::from_millis(400);

/// Any thread may start a download while the spinner turns.
static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static FETCHED_BYTES: AtomicU64 = AtomicU64::new(0);
static REQUESTS: AtomicU64 = AtomicU64::new(0);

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

pub fn count_request() {
    REQUESTS.fetch_add(1, Ordering::Relaxed);
}

pub fn count_fetched(bytes: u64) {
    FETCHED_BYTES.fetch_add(bytes, Ordering::Relaxed);
}

/// The bytes that this process has fetched, and the requests that it has made.
pub fn traffic() -> (u64, u64) {
    (FETCHED_BYTES.load(Ordering::Relaxed), REQUESTS.load(Ordering::Relaxed))
}

/// It leaves the terminal when it is dropped.
pub fn download_bar(name: &str, size: Option<u64>) -> ProgressBar {
    let bar = shown_in_time(match size {
        Some(_) => "  {msg} {bar:30.cyan/dim} {bytes} of {total_bytes}, {eta} left",
        None => "  {msg} {bytes}",
    });
    bar.set_length(size.unwrap_or(u64::MAX));
    bar.with_message(printable(name).into_owned()).with_finish(ProgressFinish::AndClear)
}

fn spinner() -> ProgressBar {
    shown_in_time("{spinner:.cyan} {msg}… {elapsed:.dim}{fetched:.dim}")
}

/// A display that appears once its job has lasted long enough to need one.
fn shown_in_time(template: &'static str) -> ProgressBar {
    let bar = ProgressBar::hidden();
    if stderr().is_terminal() {
        let waiting = bar.downgrade();
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            if let Some(bar) = waiting.upgrade().filter(|bar| !bar.is_finished()) {
                let style = ProgressStyle::with_template(template).expect("the template is valid");
                bar.set_style(style.with_key("fetched", write_fetched).progress_chars("━╸━"));
                DISPLAY.add(bar).enable_steady_tick(Duration::from_millis(80));
            }
        });
    }
    bar
}

fn write_fetched(_: &ProgressState, out: &mut dyn std::fmt::Write) {
    if let (bytes @ 1.., _) = traffic() {
        _ = write!(out, ", {} fetched", numbers::bytes(bytes));
    }
}
