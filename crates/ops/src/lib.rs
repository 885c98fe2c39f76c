//! Operator tables for opscope: ports, defaults and categories.
