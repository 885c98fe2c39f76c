//! Typed indices into a model's tables.

/// Defines indices for `PrimaryMap` and `SecondaryMap`. Each holds one more than its index, so that an optional one
/// takes no more room.
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(std::num::NonZeroU32);

        impl $name {
            pub const FIRST: Self = Self(std::num::NonZeroU32::MIN);

            #[inline]
            pub fn as_u32(self) -> u32 {
                self.0.get() - 1
            }
        }

        impl $crate::EntityRef for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(Self::FIRST.0.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                self.as_u32() as usize
            }
        }

        impl std::hash::Hash for $name {
            #[inline]
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                state.write_u32(self.as_u32());
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}{}", $prefix, self.as_u32())
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

ids! {
    /// One use of an operator.
    NodeId "n",
    /// An input, a weight or a node's result.
    ValueId "v",
    /// The main graph, a body or a function's definition.
    GraphId "g",
    /// A function defined in the model.
    FunctionId "f",
    /// A distinct operator, shared by all nodes that use it.
    OpId "op",
    /// A module of the source program.
    ScopeId "s",
}

impl GraphId {
    /// Every model has this graph.
    pub const MAIN: Self = Self::FIRST;
}
