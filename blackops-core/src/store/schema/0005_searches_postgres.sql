-- So that a search for a rare type, or for calls that went wrong, passes over the rest.
-- Every lane is above 0. Only a search says so, which keeps a look-up by id from being planned as a
-- scan of this index while the table is small.
CREATE INDEX operations_lane ON blackops.operations (lane, id) WHERE lane > 0;
CREATE INDEX call_ends_unhappy ON blackops.call_ends (id) WHERE outcome <> 'completed';
