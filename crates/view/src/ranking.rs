//! Lists that lead to what layers show, the worst first.

use opscope_passes::modules::{GroupId, Outline};
use rustc_hash::FxHashMap;

use crate::Subject;

pub struct Ranking {
    pub title: String,
    pub rows: Vec<Ranked>,
}

pub struct Ranked {
    pub subject: Subject,
    /// The group that holds it, if its figure is to stand for the modules around it.
    pub group: Option<GroupId>,
    pub name: String,
    /// A few words or a number.
    pub figure: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Rankings {
    pub lists: Vec<Ranking>,
    /// For each group, the figure of the first row that lies in it.
    pub worst: FxHashMap<GroupId, String>,
}

impl Rankings {
    pub fn add(&mut self, outline: &Outline, title: &str, rows: Vec<Ranked>) {
        for row in &rows {
            for around in row.group.into_iter().flat_map(|group| outline.ancestors(group)) {
                self.worst.entry(around).or_insert_with(|| row.figure.clone());
            }
        }
        self.lists.extend((!rows.is_empty()).then(|| Ranking { title: title.to_owned(), rows }));
    }
}
