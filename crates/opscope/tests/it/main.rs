mod build;
mod disk;
