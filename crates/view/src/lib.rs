//! What an opscope picture shows: cards, frames and wires.
