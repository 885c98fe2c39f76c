//! ONNX's protobuf messages. This crate holds generated code alone, so that it compiles once.
//!
//! String fields are bytes here, because names in real files are not always UTF-8.
//!
//! Only what is in use is exported, since the compiler optimizes all that is.

mod generated {
    include!(concat!(env!("OUT_DIR"), "/bytes/mod.rs"));
}

pub use generated::onnx::{
    AttributeProto, AttributeProtoLazyView, FunctionProtoLazyView, GraphProto, GraphProtoLazyView, ModelProto,
    ModelProtoLazyView, NodeProto, NodeProtoLazyView, OperatorSetIdProto, OperatorSetIdProtoLazyView,
    SparseTensorProtoLazyView, StringStringEntryProto, StringStringEntryProtoLazyView, TensorHeaderLazyView,
    TensorProto, TensorShapeProto, TypeProto, ValueInfoProto, ValueInfoProtoLazyView, attribute_proto, tensor_proto,
    tensor_shape_proto, type_proto,
};

/// The same messages with `String` fields, which protobuf's JSON form must tell from bytes.
pub mod strings {
    mod generated {
        include!(concat!(env!("OUT_DIR"), "/strings/mod.rs"));
    }

    pub use generated::onnx::{
        AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, StringStringEntryProto,
        TensorProto, TensorShapeProto, TypeProto, ValueInfoProto, attribute_proto, tensor_proto, tensor_shape_proto,
        type_proto,
    };
}
