"""Plans to measurements to a record: workers, stopping rules, rounds, ranks and the journal."""
