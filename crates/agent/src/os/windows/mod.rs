mod api;
pub mod files;
pub mod image;
pub mod libraries;
pub mod lifetime;
pub mod remote;
pub mod threads;
