//! One node or value and what lies around it. `report` gathers the facts; `text` words them for people.

mod metadata;
mod report;
mod text;

use std::fmt;

use metadata::Property;
use opscope_view::NoMatch;
use report::{Entry, Reporter};

use crate::{Error, Model, Result, json::list_document};

/// The nodes or values of one name, with their neighbours. It displays as the text of `opscope show`.
#[derive(Debug)]
pub struct Neighbourhood {
    matches: Vec<Entry>,
    /// If neither has the name.
    property: Option<Property>,
}

impl Model {
    /// Describes the nodes of this name or, if there is none, the values, and the operators up to `steps` away.
    /// A key of the model's metadata gives its whole value.
    pub fn show(&self, name: &str, steps: u32) -> Result<Neighbourhood> {
        // Pictures name what is in a function by its call.
        if let Some(matches) = self.entries(name, steps).or_else(|| self.expanded().entries(name, steps)) {
            return Ok(Neighbourhood { matches, property: None });
        }
        let property = Property::new(&self.ir, name)?.ok_or_else(|| {
            let nodes = self.ir.nodes.values().map(|node| node.name.as_str());
            let values = self.ir.values.values().map(|value| value.name.as_str());
            let keys = self.ir.metadata.properties.iter().map(|(key, _)| key.as_str());
            Error::no_match(NoMatch::new("node or value", name, nodes.chain(values).chain(keys)))
        })?;
        Ok(Neighbourhood { matches: Vec::new(), property: Some(property) })
    }

    fn entries(&self, name: &str, steps: u32) -> Option<Vec<Entry>> {
        let nodes: Vec<_> = self.ir.nodes.keys().filter(|&node| self.ir[node].name == name).collect();
        let values: Vec<_> = self.ir.values.keys().filter(|&value| self.ir[value].name == name).collect();
        if name.is_empty() || (nodes.is_empty() && values.is_empty()) {
            return None;
        }
        let reporter = Reporter::new(self, steps);
        Some(match nodes.is_empty() {
            false => nodes.into_iter().map(|node| reporter.node(node)).collect(),
            true => values.into_iter().map(|value| reporter.value(value)).collect(),
        })
    }
}

impl Neighbourhood {
    /// The document that `opscope show --json` prints.
    pub fn to_json(&self) -> String {
        self.property
            .as_ref()
            .map_or_else(|| list_document("matches", &self.matches), |it| list_document("matches", &[it]))
    }

    /// The text with its styles.
    #[doc(hidden)]
    pub fn styled(&self) -> String {
        let property = self.property.iter().map(Property::text);
        self.matches.iter().map(text::render).chain(property).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Neighbourhood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", crate::styled::plain(&self.styled()))
    }
}
