//! The job queue, through the library and the manual clock.
