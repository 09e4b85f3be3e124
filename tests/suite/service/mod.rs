//! Service calls, through the library and the manual clock.

#[macro_use]
mod teams;

mod boundary;
mod calling;
mod cancelling;
mod catalog;
mod deadlines;
mod keys;
mod records;
mod replay;
