//! Operations that run blocks.

use opscope_ir::Kind;

use crate::{Definition, shapes::subgraphs};

pub fn define(name: &str) -> Option<Definition> {
    Some(match name {
        "cond" => {
            Definition::control(Kind::If, |engine, node| subgraphs::branch(engine, node, ["true_block", "false_block"]))
        }
        "while_loop" => {
            Definition::control(Kind::Loop, |engine, node| subgraphs::repeat(engine, node, ["cond", "body"]))
        }
        _ => return None,
    })
}
