//! SQL that never wraps or rounds unasked, and knows when it must see every row.

use crate::support::fixtures::{CSV, LOCAL_FILES, numbered, query, table};
use crate::support::{Database, Engine, Outcome, Project};

fn with_numbers() -> Project {
    let columns = "id int, big bigint, price decimal(30,10), ratio double, at datetime";
    let project = Project::new(&(LOCAL_FILES.to_owned() + &table("n", "lake", columns, CSV)));
    let rows = "1,9223372036854775807,1.0123456789,0.1,9999-12-31 23:59:59.999999\n2,9223372036854775807,2.5,1e300,0001-01-01 00:00:00\n";
    project.write("data/n/a.csv", format!("id,big,price,ratio,at\n{rows}"));
    project
}

#[test]
fn results_are_exact() {
    let project = with_numbers();
    for (sql, expected) in [
        ("SELECT sum(big), sum(DISTINCT big) FROM lake.n", "18446744073709551614,9223372036854775807"),
        ("SELECT \"sum\"(big) FROM lake.n", "18446744073709551614"),
        ("SELECT sum(big) OVER (ORDER BY id) FROM lake.n ORDER BY id DESC LIMIT 1", "18446744073709551614"),
        ("SELECT 0.1 + 0.2, 5 / 2, 7 % 4, 9007199254740993 + 0", "0.3,2,3,9007199254740993"),
        ("SELECT price * 2, ratio * 0.5 FROM lake.n WHERE ratio = 0.1", "2.0246913578,0.05"),
        ("SELECT id FROM lake.n WHERE at > '9999-12-31 23:59:59.999998'", "1"),
        ("SELECT CAST('2300-01-01 00:00:00.000001' AS TIMESTAMP)", "2300-01-01 00:00:00.000001"),
        (
            "SELECT d < '2026-03-01 10:00:00', d IN ('2026-03-01 10:00:00'), d = '2026-03-01 00:00:00', d = t
             FROM (SELECT DATE '2026-03-01' d, '2026-03-01 00:00:01' t)",
            "true,false,true,false",
        ),
        ("SELECT CAST(round(price) AS int), CAST(2.0 AS int) FROM lake.n WHERE id = 1", "1,2"),
        (
            "SELECT ratio FROM lake.n WHERE id = 1 UNION ALL SELECT price FROM lake.n WHERE id = 1 ORDER BY 1",
            "0.100000000000000\n1.012345678900000",
        ),
        (
            "SELECT id << 61, -8 >> id, CAST(round(ratio / 3, 2) AS decimal(3,2)) FROM lake.n WHERE id = 1",
            "2305843009213693952,-4,0.03",
        ),
        ("SELECT coalesce(ratio, 0.5), greatest(price, 1) FROM lake.n WHERE id = 1", "0.1,1.0123456789"),
        (
            "SELECT floor(big), ceil(big), CAST(big AS double) FROM lake.n WHERE id = 1",
            "9223372036854775807,9223372036854775807,9.223372036854776e18",
        ),
        ("SELECT try_cast(1.6 AS int), try_cast('1.005' AS decimal(5,2)), try_cast('1.50' AS decimal(2,1))", ",,1.5"),
        (
            "SELECT CAST(2 AS decimal(10,0)) / 3, round(2.0 / 3, 2) = 0.67, 1 / 8.0 = 0.125",
            "0.66666666666666666666,true,true",
        ),
        ("SELECT round(price, 2) = 1.01, round(price, -1) + 1 FROM lake.n WHERE id = 1", "true,1"),
        ("SELECT median(x) FROM (VALUES (1.01), (1.02)) t(x)", "1.015"),
        ("SELECT median(x) OVER () FROM (VALUES (1.01), (1.02)) t(x)", "1.015\n1.015"),
        ("SELECT median(x) FROM (VALUES (1), (2)) t(x)", "1.5"),
        (
            "SELECT round(avg(x) OVER (ORDER BY x ROWS 2 PRECEDING), 8) FROM (VALUES (1.0), (2.0), (2.0), (3.0)) t(x)",
            "1.00000000\n1.50000000\n1.66666667\n2.33333333",
        ),
        ("SELECT avg(price) = 1.75617283945, avg(id) FROM lake.n", "true,1.5"),
        (
            "SELECT DATE '2026-01-01' + INTERVAL '8 hours', DATE '2026-01-01' - INTERVAL '1 day'",
            "2026-01-01 08:00:00,2025-12-31",
        ),
        ("SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x) FROM (VALUES (1.0), (1.5)) t(x)", "1.25"),
        ("SELECT percentile_cont(x, 0.5) OVER () FROM (VALUES (1.0), (1.5)) t(x)", "1.25\n1.25"),
        ("SELECT ID, _file FROM LAKE.N WHERE Id = 1", "1,n/a.csv"),
    ] {
        assert_eq!(project.query(sql), expected, "{sql}");
    }
}

#[test]
fn what_would_wrap_or_be_cut_is_an_error() {
    let project = with_numbers();
    for expression in [
        "big + 1",
        "big * id",
        "-big - 2",
        "abs(-big - 1)",
        "9223372036854775807 + id",
        "CAST(id AS int) * CAST(2147483647 AS int)",
        "CAST(big AS int)",
        "CAST(price AS int)",
        "CAST('1.6' AS int)",
        "CAST(ratio AS bigint)",
        "price * 99999999999999999999999999999",
        "power(big, 2)::bigint",
        "big << 1",
        "id << 64",
        "CAST(price AS decimal(5,2))",
        "CAST('1.005' AS decimal(5,2))",
        "price FROM lake.n UNION SELECT CAST('1e-30' AS double)",
        "id / 0",
        "avg(big)",
        "coalesce(big, ratio)",
        "CAST('2026-01-01 00:00:00.1234567' AS timestamp)",
        "CAST('2026-11-01 01:30:00 America/New_York' AS timestamptz)",
        "timezone('America/New_York', TIMESTAMP '2026-11-01 01:30:00')",
        "a.id FROM lake.n a ASOF JOIN lake.n b MATCH_CONDITION (a.id >= b.id) UNION SELECT id",
    ] {
        let outcome = project.run(&["query", &format!("SELECT {expression} FROM lake.n")]);
        assert_eq!(outcome.code, Some(1), "{expression}: {outcome}");
    }
}

#[test]
fn sql_only_reads() {
    let project = with_numbers();
    for sql in
        ["DROP TABLE lake.n", "INSERT INTO lake.n (id) VALUES (1)", "COPY (SELECT 1) TO 'x.csv'", "SELECT 1; SELECT 2"]
    {
        project.run(&["query", sql]).fails("Only one SELECT");
    }
    project.run(&["query", "SELECT * INTO x FROM lake.n"]).exits(1);
    project
        .run(&["query", "SELECT sum(_file) FROM lake.n"])
        .fails("function 'sum' does not take")
        .omits("Internal error");
    project.run(&["query", "SELECT id, id FROM lake.n"]).fails("Give one another name with AS");
    project.run(&["query", "SELECT prize FROM lake.n"]).fails("Did you mean \"price\"?");
    project.run(&["query", &format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000))]).fails("nested");
    project.run(&["query", &format!("SELECT 1{}", " + 1".repeat(20_000))]).fails("operators");
}

fn computing(database: &Database, sql: &str, settings: &str) -> Project {
    let input = table("input", "lake", "id int, name string", CSV);
    let blocks =
        [LOCAL_FILES, &input, &database.schema("db"), &table("t", "db", "", ""), &query("load", sql, "t", settings)];
    let project = Project::new(&blocks.concat());
    project.write("data/input/a.csv", numbered(0..4));
    project
}

#[test]
fn an_aggregate_is_never_computed_over_only_the_new_files() {
    for sql in [
        "SELECT sum(id) AS n FROM lake.input",
        "SELECT DISTINCT id % 2 AS n FROM lake.input",
        "SELECT id AS n FROM lake.input LIMIT 1",
        "SELECT count(*) OVER () AS n FROM lake.input",
        "SELECT id AS n FROM lake.input WHERE id = (SELECT max(id) FROM lake.input)",
    ] {
        let database = Database::new(Engine::Sqlite);
        let project = computing(&database, sql, "channels = 1");
        project.apply();
        project.write("data/input/b.csv", numbered(4..6));
        project.plan().fails("Its query is computed whole");
        project.edit("channels = 1", "mode = \"replace\"");
        project.converge();
        assert_eq!(database.sql("SELECT n FROM t"), project.query(sql), "{sql}");
    }
}

#[test]
fn parameters_are_values_and_never_sql() {
    let database = Database::new(Engine::Sqlite);
    let settings = "params = { text = \"'; DROP TABLE t; --\", least = -1, nothing = null }";
    computing(
        &database,
        "SELECT $text AS a, 1-$least AS b, coalesce($nothing, id) AS c FROM lake.input WHERE id = 3",
        settings,
    )
    .converge();
    assert_eq!(database.sql("SELECT * FROM t"), "'; DROP TABLE t; --|2|3");
    computing(&database, "SELECT $txet AS a", settings).plan().fails("Did you mean \"text\"?");
}

#[test]
fn outputs_pair_by_name_or_position_and_never_by_guess() {
    let database = Database::new(Engine::Sqlite);
    database.sql("CREATE TABLE t (a int, b int, c int NOT NULL DEFAULT 9)");
    for (sql, settings, message) in [
        ("SELECT id AS b, 1, 2 FROM lake.input", "", "The output b stands where db.t has a"),
        ("SELECT id, 1 FROM lake.input", "", "The query has 2 columns and db.t has 3"),
        ("SELECT id FROM lake.input", "to_columns = [\"d\"]", "has no column \"d\""),
        ("SELECT current_date AS a", "", "Types cannot convert"),
    ] {
        computing(&database, sql, settings).plan().fails(message);
    }
    computing(&database, "SELECT 1, id FROM lake.input WHERE id = 3", "to_columns = [\"b\", \"a\"]").converge();
    assert_eq!(database.sql("SELECT * FROM t"), "3|1|9");
}

/// Ids are out of order. A name is its id, padded with zeros, and every second row has the same `kind`.
fn with_rows(count: usize, width: impl Fn(usize) -> usize, blocks: &str) -> Project {
    let project =
        Project::new(&[LOCAL_FILES, &table("t", "lake", "id int, kind int, name string", CSV), blocks].concat());
    let row = |line: usize| {
        let id = line * 7919 % count;
        format!("{id},{},{}{id:06}\n", id % 2 * id, "0".repeat(width(line)))
    };
    project.write("data/t/a.csv", format!("id,kind,name\n{}", (0..count).map(row).collect::<String>()));
    project
}

fn in_little_memory(project: &Project, arguments: &[&str]) -> Outcome {
    Outcome::from(project.command(arguments).env("SYNCFORM_SQL_MEMORY_MB", "2").output().unwrap())
}

/// Each gives the number of rows.
const SPILLING: [&str; 6] = [
    "SELECT count(*) AS n FROM (SELECT id, row_number() OVER (ORDER BY right(name, 6), name) AS place FROM lake.t) WHERE place = id + 1",
    "SELECT count(*) AS n FROM lake.t a JOIN lake.t b ON a.id = b.id WHERE a.name = b.name",
    "SELECT 2 * count(b.name) AS n FROM lake.t a JOIN lake.t b ON a.id = b.kind WHERE a.name LIKE '%000000'",
    "SELECT count(*) AS n FROM (SELECT DISTINCT name FROM (SELECT name FROM lake.t UNION ALL SELECT name FROM lake.t))",
    "SELECT count(longest) AS n FROM (SELECT id, max(name) AS longest FROM lake.t GROUP BY id)",
    "SELECT count(name) + 1 AS n FROM (SELECT name FROM lake.t ORDER BY name DESC LIMIT 1000000 OFFSET 1)",
];

#[test]
fn what_is_larger_than_the_memory_limit_spills_and_finishes_however_wide_its_rows() {
    for (count, project) in [(40_000, with_rows(40_000, |_| 0, "")), (60, with_rows(60, |_| 100_000, ""))] {
        for sql in SPILLING {
            let printed = in_little_memory(&project, &["query", "-format=csv", sql]).ok().stdout;
            assert_eq!(printed, format!("n\n{count}\n"), "{sql}");
        }
    }
}

#[test]
fn queries_that_spill_at_once_all_finish_even_if_their_last_rows_are_far_wider() {
    let load = |(index, sql)| {
        let name = format!("out{index}");
        table(&name, "lake", "", CSV) + &query(&name, sql, &name, "")
    };
    let blocks: String = SPILLING.into_iter().enumerate().map(load).collect();
    let project = with_rows(8000, |line| if line < 7960 { 300 } else { 100_000 }, &blocks);
    in_little_memory(&project, &["apply", "-auto-approve"]).ok();
    for (index, sql) in SPILLING.iter().enumerate() {
        assert_eq!(project.query(&format!("SELECT n FROM lake.out{index}")), "8000", "{sql}");
    }
}

#[test]
fn what_cannot_spill_stops_at_the_memory_limit() {
    let project = with_rows(60, |_| 100_000, "");
    in_little_memory(&project, &["query", "SELECT length(string_agg(name, '')) FROM lake.t"])
        .fails("SYNCFORM_SQL_MEMORY_MB");
}
