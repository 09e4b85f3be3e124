CREATE INDEX blackops_operations_lane ON blackops.operations (lane, id) WHERE lane > 0;
CREATE INDEX blackops_call_ends_unhappy ON blackops.call_ends (id) WHERE outcome <> 'completed';
