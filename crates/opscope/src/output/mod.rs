//! Writing results: whole or not at all.

mod drafts;
mod signals;

use std::{
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    path::Path,
};

use opscope_engine::styled::is_active;

pub use self::drafts::{DRAFT_PREFIX, Drafts};
use crate::{Error, Result, disk::link_chain, interrupt, progress};

const BUFFER_BYTES: usize = 256 << 10;

/// Lets `produce` write the file at `path`, or standard output for `-`.
///
/// A regular file is replaced in one step, once `produce` has succeeded, so it may be the model being read.
pub fn write(path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    write_with(Drafts::default(), path, produce)
}

/// The same, and the files among `drafts` take their places along with it.
pub fn write_with(
    mut drafts: Drafts,
    path: &Path,
    produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    draft(&mut drafts, path, produce)?;
    conclude(interrupt::unless_raised(|| drafts.publish()), path)
}

/// As [`write`], but a regular file waits among `drafts`.
pub fn draft(drafts: &mut Drafts, path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written = if is_standard_output(path) {
        progress::clear();
        show_or_stream(io::stdout().lock(), produce)
    } else if is_stream(path) {
        File::create(path).and_then(|file| show_or_stream(file, produce))
    } else {
        // Links stay as they are.
        let target = link_chain(path).last().unwrap_or_default();
        drafts.add(target.parent().unwrap_or(&target), &target, produce)
    };
    conclude(written, path)
}

/// Prints text that may hold styles, which only a terminal gets.
pub fn print(text: &str) -> Result<()> {
    progress::clear();
    conclude(stream(anstream::stdout().lock(), |out| out.write_all(text.as_bytes())), Path::new("-"))
}

pub fn print_json(document: &str) -> Result<()> {
    write(Path::new("-"), |out| writeln!(out, "{document}"))
}

pub fn is_standard_output(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1"].iter().any(|name| path == Path::new(name))
}

/// Whether `path` is a device, a pipe or anything else that cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    is_standard_output(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// A terminal gets only text, with escapes as JSON writes them for all that could steer it.
fn show_or_stream(
    sink: impl Write + IsTerminal,
    produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !sink.is_terminal() {
        return stream(sink, produce);
    }
    let mut bytes = Vec::new();
    produce(&mut bytes)?;
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains("\0\0"));
    let text = text.ok_or_else(|| io::Error::other("this is not text, and would garble the terminal"))?;
    progress::clear();
    stream(sink, |out| {
        text.chars().try_for_each(|c| match is_active(c) && !matches!(c, '\n' | '\t') {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    })
}

fn stream(sink: impl Write, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, Watched { sink, failure: None });
    let written = produce(&mut buffered).and_then(|()| buffered.flush());
    buffered.into_parts().0.failure.map_or(written, Err)
}

/// A destination that takes no bytes once the job is stopped, and keeps its own error, which encoders wrap or reword.
struct Watched<W> {
    sink: W,
    failure: Option<io::Error>,
}

impl<W> Watched<W> {
    fn attempt<T>(&mut self, step: impl FnOnce(&mut W) -> io::Result<T>) -> io::Result<T> {
        interrupt::check();
        signals::check().and_then(|()| step(&mut self.sink)).map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            _ => self.failure.get_or_insert(error).kind().into(),
        })
    }
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|sink| sink.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush)
    }
}

fn conclude(written: io::Result<()>, path: &Path) -> Result<()> {
    let Err(error) = written else { return Ok(()) };
    let target = if is_standard_output(path) { "standard output".into() } else { path.to_string_lossy() };
    match error.kind() {
        // The reader has seen enough, as `head` does.
        ErrorKind::BrokenPipe => Ok(()),
        ErrorKind::NotFound => Err(Error::new(format!("cannot write {target}: its folder does not exist"))
            .with_hint("create the folder first")),
        ErrorKind::IsADirectory => {
            Err(Error::new(format!("cannot write {target}: it is a folder")).with_hint("name a file inside it"))
        }
        _ => Err(Error::new(format!("cannot write {target}: {error}"))),
    }
}
