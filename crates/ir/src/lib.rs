//! The computation graph that opscope reads, analyses and draws.
//!
//! Everything is addressed by typed ids into flat, model-wide tables, so a body's use of an outer value is an
//! ordinary reference. Names are labels: they may be empty or repeated. A model need not be valid.

mod attribute;
mod diagnostic;
mod dim;
mod dtype;
mod edit;
mod files;
mod graph;
mod ids;
mod kind;
pub mod limits;
mod lineage;
mod literal;
mod metadata_list;
mod model;
mod operator;
mod order;
mod tensor;
mod types;
mod uses;

pub use attribute::{Attribute, AttributeValue, Attributes};
pub use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
pub use diagnostic::{Diagnostic, Severity, Subject};
pub use dim::{Dim, identifier};
pub use dtype::DType;
pub use edit::{Editor, Operation};
pub use files::{DataFile, FileError, Files};
pub use graph::{Function, Graph, Node, Notes, Origin, Owner, Scope, Slots, Value, WeightRole};
pub use ids::{FunctionId, GraphId, NodeId, OpId, ScopeId, ValueId};
pub use kind::{Activation, Binary, Kind, Normalization, Reduction, Unary};
pub use lineage::{Derivation, Excerpt, Lineage};
pub use literal::{Literal, float_literal};
pub use metadata_list::MetadataList;
pub use model::{Metadata, Model, Opset, Stored};
pub use operator::{Category, Operator, Port};
pub use tensor::{
    Affine, BlockType, Blocks, Codebook, Data, DataError, Decoder, Granularity, Lender, Level, Packing, Palette,
    Quantization, Scheme, Source, SourceReader, SparseLayout, Tensor, Weight,
};
pub use types::{Shape, TensorType, Type};
pub use uses::{Use, Uses};
