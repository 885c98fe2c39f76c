//! Operator tables for opscope: ports, defaults and categories.

pub mod torch;
