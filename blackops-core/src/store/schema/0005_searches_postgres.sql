-- So that a search for a rare type, or for calls that went wrong, passes over the rest.
CREATE INDEX operations_lane ON blackops.operations (lane, id);
CREATE INDEX call_ends_unhappy ON blackops.call_ends (id) WHERE outcome <> 'completed';
