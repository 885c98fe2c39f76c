//! Entry points: the signatures, functions or methods of a file, of which a reader produces one.

use crate::{ReadError, ReadOptions};

impl ReadOptions {
    /// The position among `entries` of the one that was asked for, or `None` if none was.
    ///
    /// The reader then records the list and its choice in the model's metadata.
    pub fn choose_entry(&self, entries: &[impl AsRef<str>]) -> Result<Option<usize>, ReadError> {
        let position = |asked| {
            let found = entries.iter().position(|entry| entry.as_ref() == asked);
            found.ok_or_else(|| ReadError::no_such_entry(asked, entries))
        };
        self.entry.as_deref().map(position).transpose()
    }
}

impl ReadError {
    pub fn no_such_entry(asked: &str, entries: &[impl AsRef<str>]) -> Self {
        let entries: Vec<_> = entries.iter().map(AsRef::as_ref).collect();
        Self::new(format!("the model has no entry '{asked}'")).with_hint(match entries[..] {
            [] => "it has no entries to choose from, so name none".to_owned(),
            [only] => format!("its only entry is {only}"),
            _ => format!("its entries are {}", entries.join(", ")),
        })
    }
}
