//! The keys of all three dialects, in the order that Hidet writes them. An absent key is not written.
//!
//! Keys marked "ours" carry what Netron has no word for. It ignores them.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;

/// Declares records whose every key is optional, and may be `null`.
macro_rules! records {
    ($(struct $name:ident $what:literal { $($(#[$meta:meta])* $field:ident: $ty:ty,)* })*) => {$(
        #[derive(Clone, Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = $what)]
        pub struct $name {
            $($(#[$meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$ty>,)*
        }
    )*};
}

records! {
    struct Document "an object with \"graphs\"" {
        signature: String,
        #[serde(alias = "modules")]
        graphs: Vec<Graph>,
        description: Json,
        author: Json,
        company: Json,
        license: Json,
        domain: Json,
        source: Json,
        format: String,
        producer: Json,
        version: Json,
        metadata: Vec<Property>,
    }

    struct Property "a metadata entry" {
        name: String,
        value: Json,
    }

    struct Graph "a graph" {
        name: String,
        #[serde(alias = "arguments")]
        values: Vec<Value>,
        inputs: Vec<Port>,
        outputs: Vec<Port>,
        nodes: Vec<Node>,
    }

    struct Node "a node" {
        name: String,
        r#type: Operator,
        inputs: Vec<Port>,
        outputs: Vec<Port>,
        attributes: Vec<Attribute>,
        description: Json,
        /// Ours: the module's path.
        scope: String,
    }

    struct Operator "an operator type, such as {\"name\": \"Relu\"}" {
        name: String,
        category: Json,
        /// Ours: the full name, where `name` is shortened for display.
        identifier: String,
        /// Ours: the domain.
        module: String,
        /// Ours: which of the signatures of that name it has.
        overload: String,
        /// Ours: the opset.
        version: i64,
        /// Ours: the index of the graph that defines this function.
        graph: usize,
    }

    struct Port "a port" {
        name: String,
        value: Vec<Reference>,
        arguments: Vec<Reference>,
        visible: bool,
        /// Ours: these are outer values that a body reads.
        captured: bool,
    }

    struct Value "a value" {
        name: Json,
        r#type: Type,
        initializer: Initializer,
    }

    struct Type "a tensor type" {
        string: String,
        shape: Shape,
        data_type: String,
    }

    struct Shape "a shape, such as {\"dimensions\": [1, 3]}" {
        dimensions: Vec<Json>,
    }

    struct Initializer "an initializer" {
        kind: String,
        r#type: Type,
        value: Json,
        /// Ours: a number that the weights with one storage share.
        storage: u64,
        /// Ours: the role of a weight that is no parameter.
        role: String,
    }

    struct Attribute "an attribute" {
        name: String,
        r#type: String,
        value: Json,
        visible: bool,
        description: Json,
        /// Ours: the indices of the bodies that it holds.
        graphs: Vec<usize>,
        /// Ours: the value as in graph JSON, where `value` only describes it.
        exact: Json,
    }
}

/// How a port names one of its values.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Reference {
    Index(u64),
    Inline(Box<Value>),
}

impl<'de> Deserialize<'de> for Reference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = match Json::deserialize(deserializer)? {
            Json::Number(number) if let Some(index) = number.as_u64() => return Ok(Self::Index(index)),
            name @ Json::String(_) => Value { name: Some(name), ..Value::default() },
            inline => Value::deserialize(inline).map_err(serde::de::Error::custom)?,
        };
        Ok(Self::Inline(value.into()))
    }
}

impl Port {
    pub fn references(&self) -> &[Reference] {
        self.value.as_deref().or(self.arguments.as_deref()).unwrap_or_default()
    }
}
