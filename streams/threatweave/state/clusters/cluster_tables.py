"""The tables of the cluster store, and the upgrades from released formats."""

from threatweave.state.database import COMMON_TABLES, Layouts

_INDEX_AND_CLUSTERS = """
-- An index of the current evidence. A claim is a set of identifiers that some page groups.
CREATE TABLE sightings (claim INTEGER, subject TEXT, body TEXT, members TEXT,
    PRIMARY KEY (claim, subject)) WITHOUT ROWID;
CREATE TABLE mentions (name TEXT, claim INTEGER, PRIMARY KEY (name, claim)) WITHOUT ROWID;
CREATE TABLE hubs (name TEXT PRIMARY KEY, companions TEXT) WITHOUT ROWID;

-- The cluster topic.
CREATE TABLE published (key TEXT UNIQUE, size INTEGER, retired_at INTEGER, body TEXT);
CREATE INDEX published_retired ON published (retired_at) WHERE retired_at IS NOT NULL;
CREATE TABLE placements (name TEXT, key TEXT, PRIMARY KEY (name, key)) WITHOUT ROWID;
"""
_STAGED = """
-- Sightings that wait to be indexed, or with no body to be removed. `alters` is set if the claim
-- itself may come or go with them.
CREATE TABLE staged (claim INTEGER, subject TEXT, body TEXT, members TEXT, alters INTEGER);
"""
# A sweep that is under way counts in rowids, so they are kept.
_FROM_2 = """
ALTER TABLE records RENAME TO records_2;
CREATE TABLE records (key TEXT UNIQUE, due INTEGER, body TEXT);
INSERT INTO records (rowid, key, due, body)
    SELECT rowid, subject || '/' || observed_at, due, body FROM records_2;
DROP TABLE records_2;
CREATE INDEX records_due ON records (due) WHERE due IS NOT NULL;
INSERT INTO meta SELECT 'markings', json_group_array(DISTINCT json_extract(body, '$.tlp'))
    FROM records WHERE json_array_length(body, '$.groups') OR json_array_length(body, '$.pair');
"""

_WATCHED = """
-- A cluster, known by one `member`, whose marking is high because of the evidence on `name`.
CREATE TABLE watched (name TEXT, member TEXT, PRIMARY KEY (name, member)) WITHOUT ROWID;
CREATE INDEX watched_member ON watched (member);
CREATE TRIGGER wake_watchers BEFORE INSERT ON dirty BEGIN
    INSERT OR IGNORE INTO dirty SELECT member FROM watched WHERE name = new.name;
END;
"""

LAYOUTS: Layouts = {
    0: COMMON_TABLES + _INDEX_AND_CLUSTERS + _STAGED + _WATCHED,
    1: _STAGED + _FROM_2 + _WATCHED,
    2: _FROM_2 + _WATCHED,
    3: _WATCHED,
}
