//! Writing results: whole or not at all.

mod drafts;

use std::{
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Write},
    path::Path,
};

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
        stream(io::stdout().lock(), produce)
    } else if is_stream(path) {
        File::create(path).and_then(|file| stream(file, produce))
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

fn stream(sink: impl Write, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, interrupt::Checked(sink));
    produce(&mut buffered)?;
    buffered.flush()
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
