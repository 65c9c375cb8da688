//! Files so small, and so many, that several share a batch.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::fixtures::{CSV, LOCAL_FILES, TALLY, csv_into, each_once, external, numbered, query, table};
use crate::support::{Database, Engine, Project, on_every_database};

on_every_database!(rejects_and_counts_are_those_of_each_file);

/// Enough to be read five at a time.
const FILES: u32 = 40;

/// Three files to a folder, so that a batch spans folders.
fn path(file: u32, ending: &str) -> String {
    format!("input/day=d{:02}/{file:02}.{ending}", file / 3)
}

/// Each file has two rows, with the ids `file * 10` and the next.
fn write_csv_files(project: &Project) {
    for file in 0..FILES {
        project.write(&format!("data/{}", path(file, "csv")), numbered(file * 10..file * 10 + 2));
    }
}

fn partitioned(format: &str) -> String {
    table("input", "lake", "id int, name string, day string", &format!("partition_by = [\"day\"]\n  {format}"))
}

/// The file and line of each reject, in the order in which they were kept.
fn rejects(project: &Project) -> Vec<String> {
    let place = |line: &str| {
        let reject: Value = serde_json::from_str(line).unwrap();
        format!("{}:{}", reject["file"].as_str().unwrap().rsplit('/').next().unwrap(), reject["line"])
    };
    project.read_all("state/rejects").lines().map(place).collect()
}

/// The ledger's rows read, written and rejected, for each file whose counts are not the usual ones.
fn unusual_counts(database: &Database, usual: &str) -> Vec<String> {
    let counts = |record: &str| {
        let unit: Value = serde_json::from_str(record).unwrap();
        let [read, written, rejected] = ["read", "written", "rejected"].map(|name| &unit["counts"][name]);
        Some((unit["path"].as_str()?.rsplit('/').next()?.to_owned(), format!("{read} {written} {rejected}")))
    };
    let files: BTreeMap<_, _> = database.sql("SELECT record FROM _syncform_units").lines().filter_map(counts).collect();
    assert_eq!(files.len(), FILES as usize);
    files.iter().filter(|(_, counts)| *counts != usual).map(|(file, counts)| format!("{file} {counts}")).collect()
}

#[test]
fn each_row_has_the_name_and_partition_of_its_own_file() {
    for kind in ["csv", "jsonl"] {
        let project = Project::new(&[LOCAL_FILES, &partitioned(&format!("format \"{kind}\" {{}}"))].concat());
        let mut expected = Vec::new();
        for file in 0..FILES {
            let (path, ids) = (path(file, kind), file * 10..file * 10 + file % 4);
            let (header, row): (_, fn(u32) -> String) = match (kind, file % 3) {
                ("jsonl", 0) => ("", |id| format!("{{\"name\": \"n{id}\", \"id\": {id}}}\n")),
                ("jsonl", _) => ("", |id| format!("{{\"id\": {id}, \"name\": \"n{id}\"}}\n")),
                _ if file % 8 == 0 => ("", |_| String::new()),
                (_, 0) => ("id,name\n", |id| format!("{id},n{id}\n")),
                (_, 1) => ("name,id\n", |id| format!("n{id},{id}\n")),
                _ => ("A title\nextra;Name;ID\n", |id| format!("x;n{id};{id}\n")),
            };
            project.write(&format!("data/{path}"), header.to_owned() + &ids.clone().map(row).collect::<String>());
            expected.extend(ids.map(|id| format!("{id},n{id},d{:02},{path}", file / 3)));
        }
        assert_eq!(project.query("SELECT id, name, day, _file FROM lake.input"), expected.join("\n"));
        assert_eq!(project.query("SELECT count(*), count(DISTINCT _file) FROM lake.input"), "60,30");
    }
}

fn rejects_and_counts_are_those_of_each_file(database: &Database) {
    database.sql("CREATE TABLE t (id int PRIMARY KEY, name varchar(12))");
    let settings = "where = \"1000 / (id - 999) IS NOT NULL AND id <> 998\"";
    let project = csv_into(database, "id int, name string", settings);
    write_csv_files(&project);
    for (file, content) in [
        (5, ""),
        (6, "id,name\n60,a\n\n61,much too long a name\n"),
        (7, "id,name\nx,unreadable\n"),
        (8, "name,id\n\"two\nlines\",80\nfails in SQL,999\nfiltered,998\n"),
        (9, "id,name\n90,a\n91,a\n92,a\n80,duplicate\n"),
    ] {
        project.write(&format!("data/{}", path(file, "csv")), content);
    }
    project.try_apply().fails("06.csv line 4, column name");

    project.edit("where =", "max_errors = 4\n  where =");
    project.converge().says("80 rows read, 75 written, 4 rejected, 1 filtered");
    assert_eq!(database.sql("SELECT count(*) FROM t"), "75");
    assert_eq!(rejects(&project), ["06.csv:4", "07.csv:2", "08.csv:4", "09.csv:5"]);
    let counts = ["05.csv 0 0 0", "06.csv 2 1 1", "07.csv 1 0 1", "08.csv 3 1 1", "09.csv 4 3 1"];
    assert_eq!(unusual_counts(database, "2 2 0"), counts);
}

#[test]
fn each_file_is_known_by_its_own_content() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (id int, name text)");
    let project = csv_into(&database, "id int, name string", "");
    write_csv_files(&project);
    project.apply();
    write_csv_files(&project);
    project.assert_converged();
    project.write(&format!("data/{}", path(12, "csv")), numbered(130..132));
    project.plan().fails("12.csv has changed since it was loaded");
}

#[test]
fn a_whole_query_keeps_the_books_of_each_file() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (day text, files int, total int)");
    let sql = "SELECT day, count(DISTINCT _file), sum(id) FROM lake.input GROUP BY day";
    let (target, load) = (database.schema("db") + &external("t", "db"), query("load", sql, "t", "max_errors = 3"));
    let project = Project::new(&[LOCAL_FILES, &partitioned(CSV), &target, &load].concat());
    write_csv_files(&project);
    for (file, content) in [(1, "id,name\n10,a\nx,a\ny,a\n"), (2, ""), (4, "id,name\nz,a\n")] {
        project.write(&format!("data/{}", path(file, "csv")), content);
    }
    project.converge().says("78 rows read, 14 written, 3 rejected");
    assert_eq!(database.sql("SELECT * FROM t ORDER BY day LIMIT 3"), "d00|2|11\nd01|2|162\nd02|3|423");
    assert_eq!(rejects(&project), ["01.csv:3", "01.csv:4", "04.csv:2"]);
    assert_eq!(unusual_counts(&database, "2 0 0"), ["01.csv 3 0 2", "02.csv 0 0 0", "04.csv 1 0 1"]);
}

#[test]
fn parquet_files_share_a_batch_with_an_empty_one() {
    let format = "format \"parquet\" {}";
    let rows: Vec<_> = (0..FILES * 2).map(|id| format!("('{id}', 'n{id}', 'd{:02}')", id / 2)).collect();
    let fill = query("fill", &format!("VALUES {}, ('x', 'bad', 'd03')", rows.join(", ")), "input", "");
    let project = Project::new(&[LOCAL_FILES, &partitioned(format).replace("\"int\"", "\"string\""), &fill].concat());
    project.apply();
    project.write("data/input/day=d02/empty.parquet", "");

    project.configure(&[LOCAL_FILES, &partitioned(format)].concat());
    project.delete_state();
    let sql = "SELECT id, name, day FROM lake.input";
    project.run(&["query", sql]).fails("row 3 of data/input/day=d03/part-").says("column id");
    let expected: Vec<_> = (8..FILES * 2).map(|id| format!("{id},n{id},d{:02}", id / 2)).collect();
    assert_eq!(project.query(&format!("{sql} WHERE day > 'd03'")), expected.join("\n"));
    assert_eq!(project.query("SELECT count(*), count(DISTINCT day) FROM lake.input"), "81,40");
}

#[test]
fn a_tiny_file_may_unpack_into_several_batches() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (id int, name text)");
    let project = csv_into(&database, "id int, name string", "max_errors = 1");
    for file in 0..FILES - 1 {
        project.write(&format!("data/{}", path(file, "csv")), numbered(file..file + 1));
    }
    let long: String = (FILES - 1..2000).map(|id| format!("{id},{}\n", "x".repeat(1000))).collect();
    let packed = zstd::encode_all(format!("id,name\n{long}x,bad\n").as_bytes(), 3).unwrap();
    project.write("data/input/day=d00/01.large.csv.zst", packed);
    project.converge();
    assert_eq!(database.sql(TALLY), each_once(0..2000));
    assert_eq!(rejects(&project), ["01.large.csv.zst:1963"]);
    assert_eq!(unusual_counts(&database, "1 1 0"), ["01.large.csv.zst 1962 1961 1"]);
}
