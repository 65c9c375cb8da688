//! Upserts of files that are large enough to be written side by side.

use crate::support::fixtures::csv_into;
use crate::support::{Database, Project, on_every_server};

on_every_server!(
    files_that_share_no_key_get_a_session_each,
    the_last_file_wins_whichever_reaches_a_key_first,
    a_row_that_an_earlier_file_makes_room_for_is_not_rejected,
    nothing_after_a_bad_file_is_committed,
    a_crash_leaves_the_first_files_and_no_others,
    a_commit_whose_reply_is_lost_is_counted_once,
);

const ROWS_PER_FILE: usize = 1000;
const FILES_IN_TABLE: &str = "SELECT DISTINCT name FROM t WHERE id >= 1000 ORDER BY name";

/// Four files of 2.5 MB, each with ids of its own from 1,000 on, and these rows before and after them.
fn four_files(database: &Database, settings: &str, ends: [(&str, &str); 4]) -> Project {
    let session = if database.is_mysql() { "connection_id()" } else { "pg_backend_pid()" };
    database.sql(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), email varchar(20), filler text, \
         writer bigint DEFAULT ({session}))"
    ));
    let columns = "id int, name string, email string, filler string";
    let project = csv_into(database, columns, &format!("mode = \"upsert\"\n  {settings}"));
    let filler = "x".repeat(2500);
    for (file, (first, last)) in (1..).zip(ends) {
        let ids = file * ROWS_PER_FILE..(file + 1) * ROWS_PER_FILE;
        let rows: String = ids.map(|id| format!("{id},file {file},{id},{filler}\n")).collect();
        project.write(&format!("data/input/{file}.csv"), format!("id,name,email,filler\n{first}{rows}{last}"));
    }
    project
}

fn files_that_share_no_key_get_a_session_each(database: &Database) {
    four_files(database, "", Default::default()).converge().says("4,000 written");
    assert_eq!(database.sql("SELECT count(*), count(DISTINCT writer) FROM t"), "4000|4");
}

fn the_last_file_wins_whichever_reaches_a_key_first(database: &Database) {
    let ends =
        [("1,first,,\n", "2,first,,\n"), ("2,second,,\n", ""), ("", "3,third,,\n"), ("3,fourth,,\n", "1,fourth,,\n")];
    four_files(database, "", ends).converge().says("4,006 written");
    assert_eq!(database.sql("SELECT id, name FROM t WHERE id < 1000 ORDER BY id"), "1|fourth\n2|second\n3|fourth");
    assert_eq!(database.sql("SELECT count(*) FROM t"), "4003");
}

fn a_row_that_an_earlier_file_makes_room_for_is_not_rejected(database: &Database) {
    let ends = [("", "1,moved,new,\n"), ("2,heir,wanted,\n", ""), ("x,bad,,\n", ""), ("", "")];
    let project = four_files(database, "max_errors = 2", ends);
    database.sql("CREATE UNIQUE INDEX by_email ON t (email); INSERT INTO t (id, email) VALUES (1, 'wanted')");
    project.converge().says("4,002 written").says("1 rejected");
    assert_eq!(database.sql("SELECT id, email FROM t WHERE id < 1000 ORDER BY id"), "1|new\n2|wanted");
    assert_eq!(project.read_all("state/rejects").lines().count(), 1);
}

fn nothing_after_a_bad_file_is_committed(database: &Database) {
    let project = four_files(database, "", [("", ""), ("", "x,bad,,\n"), ("y,bad,,\n", ""), ("", "")]);
    project.try_apply().fails("2.csv line 1002");
    assert_eq!(database.sql(FILES_IN_TABLE), "file 1");
}

fn a_crash_leaves_the_first_files_and_no_others(database: &Database) {
    let project = four_files(database, "", Default::default());
    assert!(project.crash_at("rows::before_commit", 2));
    database.wait_for_sessions_to_end();
    assert_eq!(database.sql(FILES_IN_TABLE), "file 1\nfile 2");
    project.converge().says("2,000 written");
    assert_eq!(database.sql("SELECT count(*) FROM t"), "4000");
}

fn a_commit_whose_reply_is_lost_is_counted_once(database: &Database) {
    let project = four_files(database, "max_errors = 2", [("", ""), ("x,bad,,\n", ""), ("y,bad,,\n", ""), ("", "")]);
    let outcome = project.apply_with_failpoints("rows::after_commit=1*off->1*return->off");
    outcome.ok().says("4,002 rows read, 4,000 written, 2 rejected");
    assert_eq!(database.sql("SELECT count(*) FROM t"), "4000");
    assert_eq!(project.read_all("state/rejects").lines().count(), 2);
}
