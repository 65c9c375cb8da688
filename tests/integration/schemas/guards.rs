//! No edit of the configuration loses a stored value without consent.

use super::setup::{AGE, PEOPLE, ROWS, Setup, exists, people, sqlite};
use crate::support::{Database, Engine, Outcome, on_every_database, on_every_server, wait_until};

on_every_database!(
    a_column_with_values_is_dropped_only_with_consent,
    a_table_with_rows_is_dropped_only_with_consent,
    a_type_change_is_made_only_if_every_value_survives,
    constraints_that_stored_rows_break_are_refused,
    destroy_drops_children_first_and_needs_a_flag_for_rows,
    replace_needs_a_flag_for_rows,
);
on_every_server!(a_value_written_while_a_drop_waits_is_not_lost);

fn a_column_with_values_is_dropped_only_with_consent(database: &Database) {
    let setup = Setup::with_people(database);
    setup.change(AGE, &format!(r#"{AGE}; column "unused" {{ type = "int" }}"#)).apply();
    setup.declare(PEOPLE).converge().says("DROP COLUMN");

    setup.change(AGE, r#"column "years" { type = "int" }"#);
    setup.try_apply().fails("Dropping a column needs consent").says("from = table.people.column.age");
    assert_eq!(people(database), ROWS);

    setup.declare(PEOPLE).change(AGE, "").add("removed { from = table.people.column.age; destroy = false }");
    setup.converge().says("the column age is forgotten");
    assert_eq!(people(database), ROWS);

    setup.change("destroy = false", "lifecycle { destroy = true }").converge();
    assert_eq!(people(database), "1|ann\n2|bob");
}

fn a_table_with_rows_is_dropped_only_with_consent(database: &Database) {
    let setup = Setup::with_people(database);
    setup.add(r#"table "vacant" { schema = schema.db; column "a" { type = "int" } }"#).apply();
    setup.declare(PEOPLE).converge().says("1 destroyed");
    assert!(!exists(database, "vacant"));

    setup.declare(&PEOPLE.replace("people", "folk"));
    setup.try_apply().fails("Dropping a table needs consent").says("from = table.people");
    assert_eq!((people(database).as_str(), exists(database, "folk")), (ROWS, false));

    setup.declare("removed { from = table.people; destroy = true }").converge().says("DROP TABLE");
    assert!(!exists(database, "people"));
}

fn a_type_change_is_made_only_if_every_value_survives(database: &Database) {
    // A type, a value, the new type, and the value afterwards unless the change must be refused.
    let mut cases = vec![
        ("varchar(9)", "'abcdef'", "varchar(3)", None),
        ("varchar(9)", "'abc'", "varchar(3)", Some("abc")),
        ("varchar(9)", "'007'", "int", None),
        ("varchar(9)", "'7'", "int", Some("7")),
        ("varchar(9)", "'1.50'", "double", None),
        ("int", "-12", "varchar(2)", None),
        ("int", "-12", "varchar(3)", Some("-12")),
        ("int", "2", "boolean", None),
        ("decimal(6,2)", "1.25", "decimal(6,1)", None),
        ("decimal(6,2)", "1.25", "int", None),
        ("decimal(6,2)", "12.00", "int", Some("12")),
        ("bigint", "9007199254740993", "double", None),
        ("double", "0.30000000000000004", "string", Some("0.30000000000000004")),
        ("double", "1.5", "bigint", None),
        ("datetime", "'2024-01-02 03:04:05'", "date", None),
        ("datetime", "'2024-01-02 00:00:00'", "date", Some("2024-01-02")),
        ("string", "'abc'", "binary", None),
        ("string", r#"'{"a": 1, "a": 2}'"#, "json", None),
        ("string", r#"'{"a": "b:"}'"#, "json", Some(r#"{"a": "b:"}"#)),
    ];
    if database.engine != Engine::Sqlite {
        cases.extend([
            ("bigint", "40000", "smallint", None),
            ("float(10)", "12345.67", "decimal(9,2)", Some("12345.67")),
            ("float(10)", "0.125", "decimal(9,2)", None),
            ("float(10)", "16777216", "int", Some("16777216")),
            ("datetime(6)", "'2024-01-02 03:04:05.6'", "datetime(0)", None),
            ("varchar(9)", "'a '", "char(9)", None),
        ]);
    }
    if database.engine == Engine::Postgres {
        cases.push(("json", "'[1]'", "jsonb", Some("[1]")));
    }
    if database.is_mysql() {
        cases.extend([
            ("int", "-1", "int unsigned", None),
            ("enum('a','b')", "'b'", "enum('a','c')", None),
            ("enum('a','b')", "'b'", "enum('b','c')", Some("b")),
            ("varchar(9)", "'ok🙂'", r#"varchar(9)"; collation = "latin1_bin"#, None),
        ]);
    }
    let table = |type_of: &dyn Fn(usize) -> &'static str| {
        let columns =
            (0..cases.len()).map(|index| format!("column \"c{index}\" {{ type = \"{}\" }}\n", type_of(index)));
        format!("table \"t\" {{ schema = schema.db; {}}}", columns.collect::<String>())
    };
    let setup = Setup::new(database, &table(&|index| cases[index].0));
    setup.apply();
    database.sql(&format!("INSERT INTO t VALUES ({})", cases.iter().map(|case| case.1).collect::<Vec<_>>().join(", ")));

    let refusal = setup.declare(&table(&|index| cases[index].2)).try_apply().exits(1);
    for (index, case) in cases.iter().enumerate() {
        assert_eq!(refusal.stderr.contains(&format!("t.c{index} ")), case.3.is_none(), "{case:?}\n{refusal}");
    }
    setup.declare(&table(&|index| if cases[index].3.is_some() { cases[index].2 } else { cases[index].0 })).converge();
    for (case, stored) in cases.iter().zip(database.sql("SELECT * FROM t").split('|')) {
        assert!(case.3.is_none_or(|expected| expected == stored), "{case:?} left {stored}");
    }
}

fn constraints_that_stored_rows_break_are_refused(database: &Database) {
    let setup = Setup::with_people(database);
    database.sql("UPDATE people SET name = 'same'");
    setup.change(
        AGE,
        r#"column "age" { type = "int"; nullable = false }
           column "more" { type = "int"; nullable = false }
           index "one_name" { columns = ["name"]; unique = true }"#,
    );
    setup
        .plan()
        .fails("people.age holds NULL")
        .says("no value for the new column more")
        .says("share a value of (name)");
}

fn destroy_drops_children_first_and_needs_a_flag_for_rows(database: &Database) {
    let setup = Setup::with_people(database);
    database.sql("CREATE TABLE found (a int)");
    setup.add(r#"table "found" { schema = schema.db }"#);
    setup.add(r#"table "pets" { schema = schema.db; column "owner" { type = "int" } }"#).apply();
    database.sql("DROP TABLE pets; CREATE TABLE pets (owner int, FOREIGN KEY (owner) REFERENCES people (id))");

    setup.run(&["destroy", "-auto-approve"]).fails("add -allow-data-loss");
    let destroy = ["destroy", "-auto-approve", "-allow-data-loss"];
    setup.run(&[&destroy[..], &["-target=table.people"]].concat()).fails("refers to people");
    assert_eq!(people(database), ROWS);
    setup.run(&destroy).ok().says("Destroy complete! Resources: 2 destroyed, 1 forgotten.");
    assert_eq!(["people", "pets", "found"].map(|table| exists(database, table)), [false, false, true]);
    assert_eq!(setup.run(&["state", "list"]).ok().stdout, "");
}

fn replace_needs_a_flag_for_rows(database: &Database) {
    let setup = Setup::with_people(database);
    setup.apply_with(&["-replace=table.people"]).fails("add -allow-data-loss");
    setup.apply_with(&["-replace=table.people", "-allow-data-loss"]).ok().says("1 added, 0 changed, 1 destroyed");
    assert_eq!(people(database), "");
    setup.apply_with(&["-replace", "table.people"]).ok().says(r#"-/+ table "people""#);
    setup.assert_converged();
}

fn a_value_written_while_a_drop_waits_is_not_lost(database: &Database) {
    let setup = Setup::with_people(database);
    database.sql("UPDATE people SET age = NULL");
    let mut writer = database.session("BEGIN; UPDATE people SET age = 30 WHERE id = 1");
    let apply = setup.change(AGE, "").start_apply();
    let waiting = match database.engine {
        Engine::Postgres => {
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        }
        _ => "SELECT 1 FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'",
    };
    wait_until("the apply waits for the table", || !database.sql(waiting).is_empty());
    std::io::Write::write_all(&mut writer.stdin.take().unwrap(), b"COMMIT;\n").unwrap();
    writer.wait().unwrap();
    Outcome::of(apply).fails("Dropping a column needs consent");
    assert_eq!(people(database), ROWS);
}

#[test]
fn what_was_adopted_or_left_behind_is_never_dropped_unasked() {
    let (database, elsewhere) = (sqlite(), sqlite());
    database.sql("CREATE TABLE people (id int PRIMARY KEY, name varchar(20), age int)");
    let setup = Setup::new(&database, PEOPLE);
    setup
        .converge()
        .says("# table.people will be imported")
        .says("Plan: 1 to import, 0 to add, 0 to change, 0 to destroy.");
    setup.change(AGE, "").plan().fails("its table was adopted");
    setup.declare("").converge().says("0 to destroy, 1 to forget.");
    assert!(exists(&database, "people"));

    let setup = Setup::new(&database, &PEOPLE.replace("people", "made"));
    setup.apply();
    setup.edit(&database.file(), &elsewhere.file());
    setup.converge().says("is left as it is, and forgotten");
    assert!(exists(&database, "made") && exists(&elsewhere, "made"));
    setup.configure("");
    setup.converge().says("no schema points at");
    assert!(exists(&elsewhere, "made"));
}

#[test]
fn the_files_of_a_table_are_deleted_only_with_consent() {
    let table = r#"table "t" { schema = schema.db; format "csv" {} }"#;
    let setup = Setup::under("schema \"oss\" \"db\" { location = \"data\" }\n".into(), table);
    setup.write("data/t/a.csv", "a\n1\n");
    setup.apply();
    setup.declare("").converge().says("its files are left as they are");
    setup.declare(table).apply();
    setup.run(&["destroy", "-auto-approve", "-allow-data-loss"]).ok();
    assert!(setup.path("data/t/a.csv").exists());
    setup.apply();
    setup.declare("removed { from = table.t; destroy = true }").converge().says("is deleted");
    assert!(!setup.path("data/t/a.csv").exists());
}

#[test]
fn a_table_that_another_block_takes_over_stays_and_so_does_its_parent() {
    let database = sqlite();
    let setup = Setup::with_people(&database);
    setup.add(r#"table "pets" { schema = schema.db; column "owner" { type = "int" } }"#).apply();
    database.sql("DROP TABLE pets; CREATE TABLE pets (owner int REFERENCES people (id) ON DELETE CASCADE)");
    for name in ["pets", "PETS"] {
        let heir = format!(r#"table "animals" {{ schema = schema.db; name = "{name}" }}"#);
        setup.declare(&heir).add("removed { from = table.people; destroy = true }");
        setup.plan().fails("refers to people");
        setup.declare(PEOPLE).add(&heir).plan().ok().says("table.animals declares it").omits("DROP TABLE");
    }
}

#[test]
fn prevent_destroy_outlives_its_block() {
    let database = sqlite();
    let protected = PEOPLE.replace(AGE, &format!("{AGE}; lifecycle {{ prevent_destroy = 1 < 2 }}"));
    let setup = Setup::new(&database, &protected);
    setup.converge();
    setup.run(&["destroy", "-auto-approve", "-allow-data-loss"]).fails("Resource cannot be destroyed");
    setup.apply_with(&["-replace=table.people"]).fails("Resource cannot be destroyed");
    setup.declare("removed { from = table.people; destroy = true }").try_apply().fails("which the state remembers");
    setup.declare(PEOPLE).converge().says("- prevent_destroy = true");
    setup.declare("").converge();
    assert!(!exists(&database, "people"));
}

#[test]
fn ignored_changes_are_not_undone() {
    let database = sqlite();
    let setup = Setup::with_people(&database);
    let lifecycle = "lifecycle { ignore_changes = [column.age.type, index] }";
    setup
        .change(AGE, &format!(r#"column "age" {{ type = "string" }}; index "i" {{ columns = ["age"] }}; {lifecycle}"#));
    setup.converge().says("No changes.");
    setup.change("varchar(20)", "varchar(30)").plan().ok().says("1 to change");
    setup.change("[column.age.type, index]", "all").assert_converged();
}

#[test]
fn read_only_schemas_and_external_tables_are_never_altered() {
    let database = sqlite();
    database
        .sql("CREATE TABLE people (id int PRIMARY KEY, name varchar(20), age int); CREATE VIEW seen AS SELECT 1 AS a");
    let setup = Setup::under(database.schema_with("db", "read_only = true"), PEOPLE);
    setup.converge();
    setup.change("varchar(20)", "varchar(30)").plan().fails("Schema is read-only");
    setup.declare("removed { from = table.people; destroy = true }").plan().fails("its schema is read-only");

    let setup = Setup::new(&database, PEOPLE);
    setup.change("varchar(20)", "varchar(30)").change(AGE, "external = true").converge().omits("ALTER");
    setup.apply_with(&["-replace=table.people"]).fails("Cannot replace");
    setup
        .change("external = true", "")
        .change(r#"primary_key = ["id"]"#, "")
        .change("30", "20")
        .converge()
        .omits("ALTER");
    setup.declare(PEOPLE).change(AGE, r#"external = true; column "aeg" { type = "int" }"#);
    setup.plan().fails(r#"people has no column "aeg". Did you mean "age"?"#);
    setup.declare(r#"table "peeple" { schema = schema.db; external = true }"#).plan().fails("External table not found");
    setup.declare(r#"table "seen" { schema = schema.db }"#).plan().fails("seen is a view");
}

#[test]
fn a_rename_that_cannot_be_made_is_an_error() {
    let database = sqlite();
    let setup = Setup::with_people(&database);
    let moved =
        |from: &str, to: &str| format!("moved {{ from = table.people.column.{from}; to = table.people.column.{to} }}");
    setup.change(r#""age""#, r#""years""#).add(&moved("aeg", "years")).plan().fails("has no column aeg to rename");
    setup.declare(PEOPLE).change(AGE, "").add(&moved("age", "name")).plan().fails("has both age and name");
    setup.declare(PEOPLE).add(&moved("age", "name")).plan().fails("Moved object still exists");
    setup.declare(PEOPLE).change(AGE, "").add(&moved("age", "yeers")).plan().fails("nothing can be renamed to it");
    setup
        .declare(PEOPLE)
        .add("removed { from = table.people; destroy = true }")
        .plan()
        .fails("Removed object still exists");

    setup.declare(PEOPLE).change(r#""age""#, r#""c""#).add(&moved("b", "c")).add(&moved("age", "b")).converge();
    assert_eq!(database.sql("SELECT c FROM people WHERE id = 1"), "30");
}
