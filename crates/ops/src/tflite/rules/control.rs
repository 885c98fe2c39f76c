//! Operators that run subgraphs, and variables.

use opscope_ir::{Dim, Kind};

use super::as_stored;
use crate::{
    Definition,
    shapes::{
        Outcome,
        subgraphs::{self, call},
    },
};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "IF" => Definition::control(Kind::If, |engine, node| {
            subgraphs::branch(engine, node, ["then_subgraph", "else_subgraph"])
        }),
        "STABLEHLO_CASE" => {
            Definition::control(Kind::If, |engine, node| subgraphs::switch(engine, node, "branch_subgraphs"))
        }
        "WHILE" | "STABLEHLO_WHILE" => Definition::control(Kind::Loop, |engine, node| {
            subgraphs::repeat(engine, node, ["cond_subgraph", "body_subgraph"])
        }),
        "CALL" => Definition::control(Kind::Call, |engine, node| call(engine, node, "subgraph")),
        "STABLEHLO_COMPOSITE" => {
            Definition::control(Kind::Call, |engine, node| call(engine, node, "decomposition_subgraph"))
        }
        // It prepares the first run only, so it adds nothing to the cost of one.
        "CALL_ONCE" => Definition::control(Kind::Other, |engine, node| {
            Ok(Outcome { macs: Dim::ZERO, ..call(engine, node, "init_subgraph")? })
        }),
        "VAR_HANDLE" | "ASSIGN_VARIABLE" => Definition::other(|_| Ok(())),
        "READ_VARIABLE" => Definition::other(|site| {
            site.set_random();
            as_stored(site)
        }),
        _ => return None,
    })
}
