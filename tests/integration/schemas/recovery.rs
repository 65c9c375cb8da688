//! An apply that fails, dies or meets another leaves true state, and the next one finishes the job.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use super::setup::{AGE, PEOPLE, ROWS, Setup, exists, people, sqlite};
use crate::support::{Database, Engine, Lake, Outcome, Project, on_every_database, on_every_lake};

on_every_database!(
    a_crash_at_any_point_is_made_good_by_the_next_apply,
    a_failed_statement_stops_only_what_depends_on_it,
    a_missing_database_is_created_by_apply_and_not_by_plan,
    a_table_that_another_run_has_just_created_is_accepted_if_it_is_the_same,
);
on_every_lake!(two_applies_exclude_each_other_and_a_killed_one_lets_go);

/// An apply that has planned, holds the lock and waits for its answer.
fn at_prompt(project: &Project) -> Child {
    let mut apply = project.command(&["apply"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(apply.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("Only 'yes'")), "the apply did not ask");
    apply
}

fn approve(apply: &mut Child) {
    apply.stdin.take().unwrap().write_all(b"yes\n").unwrap();
}

fn a_crash_at_any_point_is_made_good_by_the_next_apply(database: &Database) {
    let points = [("ddl::before_commit", 1), ("ddl::after_commit", 0), ("ddl::after_commit", 2)];
    let points = points.into_iter().chain([("state::before_write", 0), ("state::after_write", 0)]);
    let before = format!(r#"{PEOPLE} table "old" {{ schema = schema.db; column "a" {{ type = "int" }} }}"#);
    let after = r#"
        table "folk" { schema = schema.db; column "id" { type = "bigint" }; column "full" { type = "string" } }
        table "new" { schema = schema.db; column "a" { type = "int" }; index "i" { columns = ["a"] } }
        moved { from = table.people; to = table.folk }
        moved { from = table.folk.column.name; to = table.folk.column.full }
        removed { from = table.folk.column.age; destroy = true }"#;
    for (failpoint, passes) in points {
        let setup = Setup::new(database, &before);
        setup.apply();
        database.sql("INSERT INTO people VALUES (1, 'ann', 30)");
        assert!(setup.declare(after).crash_at(failpoint, passes), "{failpoint} was not reached");
        database.wait_for_sessions_to_end();
        setup.converge();
        assert_eq!(database.sql("SELECT * FROM folk"), "1|ann", "{failpoint}");
        assert_eq!(setup.run(&["state", "list"]).ok().stdout, "schema.db\ntable.folk\ntable.new\n");
        assert!(!exists(database, "old") && !exists(database, "people"), "{failpoint}");
        database.sql("DROP TABLE folk; DROP TABLE new");
    }
}

fn a_failed_statement_stops_only_what_depends_on_it(database: &Database) {
    let setup = Setup::with_people(database);
    let faulty = r#"column "age" { type = "bigint" }; column "more" { type = "int"; default_sql = "1 +" }"#;
    setup.change(AGE, faulty).add(
        r#"table "apart" { schema = schema.db; column "a" { type = "int" } }
           table "later" { schema = schema.db; depends_on = [table.people]; column "a" { type = "int" } }"#,
    );
    setup.try_apply().fails("table.people: Failed").says("The statement was:").says("main.hcl line");
    assert_eq!((people(database).as_str(), exists(database, "apart"), exists(database, "later")), (ROWS, true, false));
    setup.change("1 +", "1 + 1").converge().omits("outside of Syncform").says("1 added, 1 changed");
}

fn a_missing_database_is_created_by_apply_and_not_by_plan(database: &Database) {
    let missing = Database::missing(database.engine);
    let namespace = if database.engine == Engine::Postgres { r#"search_path = "Sales""# } else { "" };
    let setup = Setup::under(missing.schema_with("db", namespace), "");
    setup.converge().says("No changes.");
    setup.delete_state();
    setup.declare(PEOPLE).plan().ok().says("# schema.db will be created").says("2 to add");
    assert!(!setup.path("state").exists() && !std::path::Path::new(&missing.file()).exists());
    assert!(database.engine == Engine::Sqlite || missing.try_sql("SELECT 1").is_err());

    // Each has a state of its own, and has planned to create both.
    let rival = Setup::under(missing.schema_with("db", namespace), PEOPLE);
    let mut applies = [at_prompt(&setup), at_prompt(&rival)];
    applies.iter_mut().for_each(approve);
    applies.into_iter().for_each(|apply| drop(Outcome::of(apply).ok()));
    setup.assert_converged();
    rival.assert_converged();
}

fn a_table_that_another_run_has_just_created_is_accepted_if_it_is_the_same(database: &Database) {
    database.sql("CREATE TABLE other (a int)");
    let (same, different) = (Setup::new(database, PEOPLE), Setup::new(database, &PEOPLE.replace("(20)", "(21)")));
    let [mut accepting, mut refusing] = [at_prompt(&same), at_prompt(&different)];
    Setup::with_people(database);
    approve(&mut accepting);
    approve(&mut refusing);
    Outcome::of(accepting).ok();
    Outcome::of(refusing).fails("already exists");
    same.run(&["destroy", "-auto-approve", "-allow-data-loss"]).ok();
    assert_eq!(people(database), ROWS);
}

fn two_applies_exclude_each_other_and_a_killed_one_lets_go(lake: &Lake) {
    let database = sqlite();
    let checkout = || Setup::under(format!("{}state {{\n{}}}\n", database.schema("db"), lake.attributes()), PEOPLE);
    let (first, second) = (checkout(), checkout());
    let mut holder = at_prompt(&first);
    second.try_apply().fails("State is locked").says("apply");
    second.plan().ok();
    let waiter = second.command(&["apply", "-auto-approve", "-lock-timeout=2m"]).spawn().unwrap();
    approve(&mut holder);
    Outcome::of(holder).ok().says("2 added");
    Outcome::of(waiter).ok().says("No changes.");

    let mut killed = at_prompt(first.change("(20)", "(30)"));
    killed.kill().unwrap();
    killed.wait().unwrap();
    first.apply_with(&["-lock-timeout=2m"]).ok().says("1 changed");
    assert!(lake.list("").contains(&"default.sfstate.backup".to_owned()) && !first.path("state").exists());
}

#[test]
#[ignore = "needs scripts/test"]
fn a_run_whose_lock_is_forced_cannot_save_its_state() {
    let (database, lake) = (sqlite(), Lake::bucket());
    let setup = Setup::under(format!("{}state {{\n{}}}\n", database.schema("db"), lake.attributes()), PEOPLE);
    let mut holder = at_prompt(&setup);
    let conflict = setup.try_apply().fails("State is locked").stderr;
    let id = conflict.split_whitespace().skip_while(|word| *word != "ID:").nth(1).unwrap();
    setup.run(&["force-unlock", "-force", "another"]).fails("Wrong lock ID");
    setup.run_with_input(&["force-unlock", id], "no\n").fails("Unlock cancelled");
    setup.run_with_input(&["force-unlock", "-input=false", id], "yes\n").fails("add -force");
    setup.run_with_input(&["force-unlock", id], "yes\n").ok();
    approve(&mut holder);
    Outcome::of(holder).fails("State not saved");
    assert!(!lake.list("").contains(&"default.sfstate".to_owned()));
    setup.run(&["state", "push", "errored.sfstate"]).ok();
    setup.converge();
}

#[test]
fn an_interrupt_at_the_prompt_changes_nothing_and_frees_the_lock() {
    let database = sqlite();
    let setup = Setup::new(&database, PEOPLE);
    let mut apply = at_prompt(&setup);
    setup.run(&["force-unlock", "-force", "any"]).fails("Lock cannot be forced");
    let _open = apply.stdin.take();
    assert!(
        std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", apply.id())]).status().unwrap().success()
    );
    Outcome::of(apply).fails("Nothing was changed.");
    setup.converge().says("2 added");
}

#[test]
fn a_state_that_cannot_be_saved_or_read_is_recovered_with_push() {
    let database = sqlite();
    let setup = Setup::with_people(&database);
    setup
        .change("(20)", "(30)")
        .apply_with_failpoints("state::before_write=return")
        .fails("state push errored.sfstate");
    setup.run(&["state", "push", "errored.sfstate"]).ok();
    setup.plan().ok().says("No changes.").omits("outside of Syncform");

    let backup = setup.read("state/default.sfstate.backup");
    setup.write("state/default.sfstate", "{ \"version\": 1,");
    setup.plan().fails("Corrupt state");
    setup.run(&["state", "push", "state/default.sfstate.backup"]).fails("Corrupt state");
    setup.run(&["state", "push", "-force", "state/default.sfstate.backup"]).ok();
    assert_eq!(setup.read("state/default.sfstate.backup"), backup);
    setup.converge().says("0 added, 0 changed");
}
