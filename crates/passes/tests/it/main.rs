mod inline;
mod outline;
mod outline_properties;
mod roles;
mod sketch;
