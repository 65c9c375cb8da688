//! Ids, modes, bad rows and recovery.

use serde_json::{Value, json};

use super::{Index, KEYED, from_files, from_query};

#[test]
#[ignore = "needs scripts/test"]
fn different_keys_make_different_ids() {
    let index = Index::new();
    let table =
        "primary_key = [\"a\", \"b\"]\ncolumn \"a\" { type = \"keyword\" }\ncolumn \"b\" { type = \"keyword\" }";
    let sql = r#"VALUES ('x,y', 'z'), ('x', 'y,z'), ('x","y', 'z'), ('x', 'y","z'), ('', '')"#;
    index.project(table, &from_query(sql, "")).converge();
    assert_eq!((index.count(), &index.documents()[r#"["x","y,z"]"#]), (5, &json!({ "a": "x", "b": "y,z" })));

    let index = Index::new();
    let table = "primary_key = [\"_id\"]\ncolumn \"_id\" { type = \"string\" }\ncolumn \"n\" { type = \"int\" }";
    let project = index.project(table, &from_files(&["_id", "n"], "max_errors = 3"));
    project.write("in/a.csv", format!("_id,n\na/b ?,1\n\"\",2\n,3\n{},4\n", "x".repeat(513)));
    project.converge();
    assert_eq!(index.documents(), json!({ "a/b ?": { "n": 1 } }));
    assert_eq!(project.read_all("state/rejects").matches("empty or longer than 512 bytes").count(), 2);
}

#[test]
#[ignore = "needs scripts/test"]
fn append_rejects_a_taken_key_and_a_fixed_file_loads_without_repeats() {
    let index = Index::new();
    let project = index.project(KEYED, &from_files(&["id", "name"], ""));
    project.write("in/a.csv", "id,name\n1,a\n2,b\n1,again\n");
    project.try_apply().fails("a different document with this key").says("a.csv").says("4");
    project.write("in/a.csv", "id,name\n1,a\n2,b\n3,c\n");
    project.converge();
    assert_eq!((index.count(), &index.documents()["1"]["name"]), (3, &json!("a")));
}

#[test]
#[ignore = "needs scripts/test"]
fn an_upsert_of_some_fields_keeps_the_others_and_replaces_json_whole() {
    let index = Index::new();
    let table = format!("{KEYED}\ncolumn \"data\" {{ type = \"json\" }}");
    let project = index.project(&table, &from_files(&["id", "data"], "mode = \"upsert\"\nmax_errors = 2"));
    project.write("in/a.csv", "id,data\n1,\"{\"\"old\"\": 1}\"\n2,1\n");
    project.converge();
    index.call("POST", "/_update/1", json!({ "doc": { "name": "theirs" } }));
    let rows = [r#"1,"{""new"": 0.1}""#, "2,", "3,0.12345678901234567890", r#"4,"{""a"": 1, ""a"": 2}""#, "5,5", "5,6"];
    project.write("in/b.csv", format!("id,data\n{}\n", rows.join("\n")));
    project.converge();
    let expected = json!({
        "1": { "id": 1, "name": "theirs", "data": { "new": 0.1 } },
        "2": { "id": 2, "data": null },
        "5": { "id": 5, "data": 6 },
    });
    assert_eq!(index.documents(), expected);
    let rejects = project.read_all("state/rejects");
    assert!(rejects.contains("would round") && rejects.contains("Duplicate field"), "{rejects}");
}

#[test]
#[ignore = "needs scripts/test"]
fn an_upsert_keeps_the_fields_that_a_mapping_does_not_list() {
    let index = Index::new();
    let fields = json!({ "id": { "type": "integer" }, "name": { "type": "keyword" } });
    index.call("PUT", "", json!({ "mappings": { "dynamic": false, "properties": fields } }));
    index.call("PUT", "/_doc/1", json!({ "id": 1, "name": "old", "unlisted": true }));
    index.project(KEYED, &from_query("VALUES (1, 'new')", r#"mode = "upsert""#)).converge();
    assert_eq!(index.documents(), json!({ "1": { "id": 1, "name": "new", "unlisted": true } }));
}

#[test]
#[ignore = "needs scripts/test"]
fn the_server_cannot_give_away_a_sensitive_value() {
    let index = Index::new();
    let table = "column \"address\" {\n type = \"ip\"\n sensitive = true\n}";
    let project = index.project(table, &from_files(&["address"], ""));
    project.write("in/a.csv", "address\nprivate-host\n");
    project.try_apply().fails("mapper_parsing_exception").says("address").omits("private-host");
}

#[test]
#[ignore = "needs scripts/test"]
fn an_index_that_takes_no_writes_fails_the_run_instead_of_rejecting_rows() {
    let index = Index::new();
    let project = index.project(KEYED, &from_files(&["id", "name"], r#"max_errors = "unlimited""#));
    project.write("in/a.csv", "id,name\n1,a\n");
    project.converge();
    index.call("PUT", "/_settings", json!({ "blocks.write": true }));
    project.write("in/b.csv", "id,name\n2,b\n");
    project.try_apply().fails("Request refused").says("blocked");
    index.call("PUT", "/_settings", json!({ "blocks.write": false }));
    project.converge();
    assert_eq!(index.count(), 2);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_crash_or_a_lost_state_repeats_nothing_and_an_emptied_index_is_filled_again() {
    let index = Index::new();
    let project = index.project(KEYED, &from_files(&["id", "name"], ""));
    for file in 0..3 {
        let rows: String = (0..400).map(|row| format!("{},name {row}\n", file * 400 + row)).collect();
        project.write(&format!("in/{file}.csv"), format!("id,name\n{rows}"));
    }
    assert!(project.crash_at("sending::before_checkpoint", 0));
    let losses: [&dyn Fn(); 4] = [
        &|| (),
        &|| project.delete_state(),
        &|| drop(index.call("POST", "/_delete_by_query?refresh=true", json!({ "query": { "match_all": {} } }))),
        &|| drop(index.call("DELETE", "", Value::Null)),
    ];
    for lose in losses {
        lose();
        project.converge().says("1 to run");
        assert_eq!(index.count(), 1200);
    }
}
