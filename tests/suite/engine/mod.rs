//! Calendars, attributes, schedules and workers, through the library and the manual clock.
