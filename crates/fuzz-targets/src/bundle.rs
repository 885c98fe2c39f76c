//! An archive's members in a row, each after a line with its name. Unlike a zip file, it survives any insertion.

use std::io::{Cursor, Read, Write};

use memchr::memmem;
use zip::{
    CompressionMethod, ZipArchive, ZipWriter,
    read::{ArchiveOffset, Config},
    write::SimpleFileOptions,
};

const HEADING: &[u8] = b"\n=member= ";

pub fn member(name: &str, content: &[u8]) -> Vec<u8> {
    [HEADING, name.as_bytes(), b"\n", content].concat()
}

/// The members of `zip` that `keep` accepts by name and size.
pub fn from_zip(zip: &[u8], keep: impl Fn(&str, usize) -> bool) -> Vec<u8> {
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut archive = ZipArchive::with_config(config, Cursor::new(zip)).expect("a fixture is a sound archive");
    let mut bundle = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index).expect("a fixture is a sound archive");
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        if keep(&name, member.size() as usize) {
            bundle.extend([HEADING, name.as_bytes(), b"\n"].concat());
            member.read_to_end(&mut bundle).expect("a fixture is a sound archive");
        }
    }
    bundle
}

/// An input that names no member stays as it is.
pub fn to_zip(bundle: &[u8]) -> Vec<u8> {
    let starts: Vec<_> = memmem::find_iter(bundle, HEADING).chain([bundle.len()]).collect();
    if starts.len() == 1 {
        return bundle.to_vec();
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for pair in starts.windows(2) {
        let mut parts = bundle[pair[0] + HEADING.len()..pair[1]].splitn(2, |&byte| byte == b'\n');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        // A repeated name is refused.
        if zip.start_file(name, stored).is_ok() {
            zip.write_all(parts.next().unwrap_or_default()).expect("memory takes any write");
        }
    }
    zip.finish().map(Cursor::into_inner).unwrap_or_default()
}
