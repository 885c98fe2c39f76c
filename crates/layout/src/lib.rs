//! Layered layout of boxes, frames and edges for opscope.
