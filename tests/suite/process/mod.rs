//! The command line and crashes, with real processes.
