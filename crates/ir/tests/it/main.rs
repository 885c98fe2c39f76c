mod decoder;
mod dim;
