//! See inside neural networks: draw, explain and lower computation graphs.
