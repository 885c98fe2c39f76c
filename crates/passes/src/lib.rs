//! opscope's analyses and rewrites of computation graphs.
