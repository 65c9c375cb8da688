use super::*;

#[test]
fn operators_loops_and_splats_follow_terraform() {
    for (expression, expected) in [
        ("1 + 2 * 3 - -4", json!(11)),
        ("[-\n1.5, - # c\n2e-1, -/* c */3]", json!([-1.5, -0.2, -3])),
        ("0.1 + 0.2 == 0.3", json!(true)),
        ("[\"1\" + 1, 7 / 2, -7 % 3, - 2, 1e3]", json!([2, 3.5, -1, -2, 1000])),
        ("\"${2 / 3}!\"", json!("0.6666666666666666666666666666666667!")),
        ("99999999999999999999 + 2", json!("100000000000000000001")),
        ("[false && 1 / 0 > 0, true || [][0], !(1 >= 2), 1 == \"1\"]", json!([false, true, true, false])),
        ("[for k, v in { b = 1, a = 2 } : \"${k}${v}\"]", json!(["a2", "b1"])),
        ("{ for i, v in [\"a\", \"b\", \"a\"] : v => i... if v != \"b\" }", json!({"a": [0, 2]})),
        ("[{ a = [1] }, { a = [2] }][*].a[0]", json!([1, 2])),
        ("[{ a = [1] }, { a = [2] }].*.a[0]", json!([1])),
        ("[null[*], 5[*], [7].0]", json!([[], [5], 7])),
        ("[for table in [{ a = 1 }] : table.a]", json!([1])),
        ("{ (\"a\") = \"${[1]}\", 2 = path.module }", json!({"a": [1], "2": "."})),
    ] {
        assert_eq!(value(expression), expected, "{expression}");
    }
}

#[test]
fn templates_keep_their_text() {
    for (expression, expected) in [
        ("<<-E\nSELECT ${1}\n    FROM t\n  E", "SELECT 1\n    FROM t\n"),
        ("<<-E\n    a\n\n      ${1} $${b}\n    E", "a\n\n  1 ${b}\n"),
        ("<<-E \t\n  a \n  E ", "a \n"),
        ("<<E\n  a\\n\n  E", "  a\\n\n"),
        ("<<-E\n  (\n  %{~ for c in [1, 2] ~}\n    c${c},\n  %{~ endfor ~}\n  )\n  E", "(\n  c1,\n  c2,\n)\n"),
        ("<<END\nEND AS x\nEND,\nEND", "END AS x\nEND,\n"),
        ("join(\"|\", [<<E\nE\n, <<E\nb\nE\n])", "|b\n"),
        (r#""%{ if false }x%{ else }a\n\"b\"%{ endif }""#, "a\n\"b\""),
        (r#""a  ${~ 1 ~}  b %%{""#, "a1b %{"),
        (r#""FROM ${table.rows} IN ${schema.lake}""#, r#"FROM "db"."rows" IN "lake""#),
        (r#""${table.files}""#, r#""lake"."files""#),
    ] {
        assert_eq!(value(expression), expected, "{expression}");
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let text = output("[for\n  x in [1] : <<E\na\nb\nE\n]").replace('\n', "\r\n");
    assert_eq!(project(&format!("\u{feff}{text}")).outputs["x"].value, json!(["a\nb\n"]));
}

#[test]
fn functions_give_terraforms_results() {
    let cases = [
        (
            r#"[length("héé"), length({ a = 1 }), abs(-2), ceil(1.1), floor(-1.1), sum([1, 0.5])]"#,
            json!([3, 1, 2, 2, -2, 1.5]),
        ),
        (r#"[min(3, 1), max([1, 20]...), element([1, 2], 3), one([]), one([4])]"#, json!([1, 20, 2, null, 4])),
        (r#"merge({ a = 1, b = 1 }, null, { b = 2 })"#, json!({"a": 1, "b": 2})),
        (r#"[lookup({ a = 1 }, "a"), lookup({}, "a", 2), coalesce(null, "", "c")]"#, json!([1, 2, "c"])),
        (r#"[keys({ b = 1, a = 2 }), values({ b = 1, a = 2 })]"#, json!([["a", "b"], [2, 1]])),
        (r#"distinct(flatten(concat([3, [1, [3]]], [2, 1])))"#, json!([3, 1, 2])),
        (r#"reverse(sort(compact(["b", "", null, "a"])))"#, json!(["b", "a"])),
        (
            r#"[range(2), range(3, 1), range(0, 1, 0.5), slice([1, 2, 3], 1, 2)]"#,
            json!([[0, 1], [3, 2], [0, 0.5], [2]]),
        ),
        (r#"zipmap(["a"], [1])"#, json!({"a": 1})),
        (r#"setproduct([2, 1], ["a", "b"])"#, json!([[2, "a"], [2, "b"], [1, "a"], [1, "b"]])),
        (r#"setsubtract(setunion([3, 1], [2, 1]), [2])"#, json!([1, 3])),
        (r#"[alltrue([]), anytrue(["true", false]), contains([1], 2)]"#, json!([true, true, false])),
        (
            r#"format("%03d|%-3s|%.2f|%q|%v|%x|%%|%[1]d", 7, "a", 1.005, "b", [1], 255)"#,
            json!("007|a  |1.01|\"b\"|[1]|ff|%|7"),
        ),
        (r#"format("%+.2e|%05d|%t", 99950, -3, true)"#, json!("+1.00e+05|-0003|true")),
        (r#"formatlist("%s-%s", ["a", "b"], 1)"#, json!(["a-1", "b-1"])),
        (r#"[join("+", split(",", "a,,b")), split("", "ab")]"#, json!(["a++b", ["a", "b"]])),
        (r#"[replace("a.b", ".", "_"), replace("ab12", "/([a-z]+)(\\d+)/", "$2$1")]"#, json!(["a_b", "12ab"])),
        (r#"[lower("É"), upper(trimspace(" a ")), trimprefix(trimsuffix("abc", "c"), "a")]"#, json!(["é", "A", "b"])),
        (r#"[substr("héllo", 1, 2), substr("hello", -2, -1), basename("a/b.sql")]"#, json!(["él", "lo", "b.sql"])),
        (r#"[startswith("ab", "a"), endswith("ab", "a"), strcontains("ab", "b")]"#, json!([true, false, true])),
        (
            r#"[regex("(?P<n>\\d)", "a1"), regex("(a)(b)?", "a"), regexall("\\d", "1a2")]"#,
            json!([{"n": "1"}, ["a", null], ["1", "2"]]),
        ),
        (r#"[tostring(1.50), tonumber("2"), tobool("true"), tostring(null)]"#, json!(["1.5", 2, true, null])),
        (r#"[toset(["b", "a", "b"]), tolist([1, "a"]), tomap({ a = 1 })]"#, json!([["a", "b"], ["1", "a"], {"a": 1}])),
        (r#"[try({}.a, 1 / 0, 3), can([][0]), can(1), nonsensitive(sensitive(4))]"#, json!([3, false, true, 4])),
        (
            r#"jsonencode(jsondecode("{\"b\":0.12345678901234567890123,\"a\":[\"1\",null]}"))"#,
            json!(r#"{"a":["1",null],"b":0.12345678901234567890123}"#),
        ),
        (
            r#"yamldecode("a: &x {n: 1.5, s: '1'}\nb:\n  <<: *x\n  n: [true, ~]")["b"]"#,
            json!({"n": [true, null], "s": "1"}),
        ),
        (r#"csvdecode("a,b\n1,\"x,y\"")"#, json!([{"a": "1", "b": "x,y"}])),
        (r#"[base64encode("é"), base64decode("w6k="), urlencode("a b/é~")]"#, json!(["w6k=", "é", "a+b%2F%C3%A9~"])),
        (r#"[md5("a"), substr(sha256("a"), 0, 8)]"#, json!(["0cc175b9c0f1b6a831c399e269772661", "ca978112"])),
        (r#"timeadd("2026-03-01T00:00:00+08:00", "-1h30m")"#, json!("2026-02-28T22:30:00+08:00")),
        (
            r#"formatdate("EEE D MMM YYYY 'at' HH:mmaa ZZZ", "2026-03-01T15:04:05Z")"#,
            json!("Sun 1 Mar 2026 at 03:04pm UTC"),
        ),
        (r#"length(timestamp())"#, json!(20)),
    ];
    for (expression, expected) in cases {
        assert_eq!(value(expression), expected, "{expression}");
    }
}

#[test]
fn functions_read_files_from_the_root() {
    let main = output(
        r#"[file("q/a.sql"), fileexists("q"), fileset("q", "*.sql"), fileset(".", "q/**/*.sql"), templatefile("t", { n = [1, 2] })]"#,
    );
    let files = [
        ("main.hcl", &*main),
        ("q/a.sql", "\u{feff}A\r\n"),
        ("q/x/b.sql", ""),
        ("t", "%{ for i in n }${i};%{ endfor }"),
    ];
    let expected = json!(["A\n", false, ["a.sql"], ["q/a.sql", "q/x/b.sql"], "1;2;"]);
    assert_eq!(load_files(&files).unwrap().project.outputs["x"].value, expected);
}

#[test]
fn a_folder_that_cannot_be_listed_says_why() {
    let root = folder(&[("main.hcl", &output(r#"fileset(".", "*")"#))]);
    std::os::unix::fs::symlink("nowhere", root.path().join("broken")).unwrap();
    let found = messages(load(root.path(), &Inputs::default())).concat();
    assert!(found.contains("broken") && found.contains("No such file"), "{found}");
}

#[test]
fn every_function_and_attribute_is_in_the_reference() {
    let reference = include_str!("../../../docs/language.md");
    assert!(functions::FUNCTIONS.is_sorted_by_key(|(name, _)| name));
    let mut names: Vec<_> = functions::FUNCTIONS.iter().map(|(name, _)| format!("`{name}(")).collect();
    let mut specs: Vec<_> = grammar::TOP_LEVEL.iter().map(|(_, spec)| spec).collect();
    while let Some(spec) = specs.pop() {
        names.extend(spec.attribute_names().map(|name| format!("`{name}`")));
        specs.extend(spec.blocks);
    }
    names.retain(|name| !reference.contains(name));
    assert_eq!(names, [""; 0]);
}

#[test]
fn mistakes_name_their_cause() {
    for (expression, expected) in [
        ("1 % 0", "Division by zero"),
        ("1e70 * 1e70 + 1", "76 digits"),
        ("\"a\" + \"b\"", "To join strings"),
        ("uper(\"a\")", "Did you mean \"upper\"?"),
        ("true ? 1 : table.row", "Did you mean \"rows\"?"),
        ("try(var.absent, 1)", "There is no var.absent"),
        ("locals.a", "Did you mean \"local\"?"),
        ("each.key", "for_each"),
        ("table.rows.nme", "Did you mean \"name\"?"),
        ("[1][1]", "past the end"),
        ("\"a${null}\"", "must be a string, not null"),
        ("upper(1, 2)", "takes 1"),
        ("format(\"%d\", 1.5)", "whole number"),
        ("format(\"100%\")", "unknown verb"),
        ("regex(\"(\", \"\")", "unclosed group"),
        ("{ for x in [1, 1] : x => x }", "Duplicate key"),
        ("range(1, 2, 0)", "must be a step"),
        ("file(\"absent\")", "cannot be read"),
        ("1\n# a\rb = 1", "not CR alone"),
        ("'a'", "double quotes"),
        ("upper(<<E\na\nE)", "Put the closing word on a line of its own"),
        (r#""%{ if true }\q%{ endif }""#, "Write a backslash as"),
        ("\"a\n  other = \"b\"", "main.hcl:2 Unclosed string"),
    ] {
        assert_refused(&output(expression), expected);
    }
}

#[test]
fn all_errors_come_at_once_and_each_once() {
    let text = r#"tabel "a" {}
locals { bad = 1 / 0 }
table "b" {
  for_each = toset(["x", "y"])
  schema   = schema.db
  coment   = local.bad
  name     = local.bad
  column "c" {}
}
table "unused" {
  count  = 0
  schema = schema.bd
}"#;
    assert_eq!(
        messages(load_text(text)),
        [
            "main.hcl:1 Unknown block: There is no \"tabel\" block. Did you mean \"table\"?",
            "main.hcl:2 Division by zero: The divisor is zero. Test for that first, with `? :`.",
            "main.hcl:6 Unknown attribute: This table block has no attribute \"coment\". Did you mean \"comment\"?",
            "main.hcl:8 Missing attribute: In table.b[\"x\"]: This column block needs type. Add type = ….",
            "main.hcl:12 Undeclared name: There is no schema.bd in the root module. Did you mean \"db\"?",
        ]
    );
    assert!(messages(load_files(&[]))[0].contains("syncform init"));
}
