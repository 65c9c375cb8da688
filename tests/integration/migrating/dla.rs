//! DLA and Hive scripts, converted and applied.

use super::convert;
use crate::support::{Database, Lake, Outcome, Project, on_mysql_and_mariadb, setting};

const LAKE: &str = "CREATE SCHEMA lake WITH DBPROPERTIES (catalog = 'oss', location = './lake/');\n";

fn script(sql: &str) -> Project {
    let project = Project::empty();
    project.write("script.sql", format!("{LAKE}{sql}"));
    project
}

fn files_in_a_bucket_and_literal_rows_go_into_a_mapped_table(database: &Database) {
    let (project, lake, server) = (Project::empty(), Lake::bucket(), database.server());
    database.sql("CREATE TABLE person (id int, name varchar(1023), years int, note text)");
    lake.put("tpch/customer_text/part-0", "7|Customer#7|\n8|Customer#8|\n");
    let script = format!(
        "CREATE DATABASE tpch WITH DBPROPERTIES (catalog = 'oss', location = '{0}/tpch/');
         CREATE EXTERNAL TABLE customer (c_custkey int, c_name string)
         ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' STORED AS TEXTFILE LOCATION '{0}/tpch/customer_text';
         CREATE SCHEMA rds WITH DBPROPERTIES (CATALOG = 'mysql', LOCATION = 'jdbc:mysql://127.0.0.1:{1}/{2}',
           USER = '{3}', PASSWORD = '{4}', INSTANCE_ID = '127', VPC_ID = 'vpc-1');
         create external table people (id int NOT NULL, name varchar(1023), age int, PRIMARY KEY (id))
         tblproperties (table_mapping = \"person\", column_mapping = 'age,years');
         CREATE EXTERNAL TABLE tpch.copies (id int, name string, age int);
         insert into people values (1, 'james', 10), (2, \"o'bond\", 20);
         insert into rds.people (age, id, name) select c_custkey + 20, c_custkey, c_name from tpch.customer limit 10;
         insert into tpch.copies select * from people where people.age > 25",
        lake.location.replace("s3://", "oss://"),
        server.port().unwrap(),
        database.name,
        server.username(),
        server.password().unwrap()
    );
    project.write("tutorial.sql", script);
    let outcome = convert(&project, &["tutorial.sql"]).omits(server.password().unwrap());
    outcome.says("name = \"person\" external = true").says("instance_id = \"127\" vpc_id = \"vpc-1\"");
    let mut apply = project.command(&["apply", "-auto-approve"]);
    apply.env("SYNCFORM_VAR_rds_password", server.password().unwrap()).env("SYNCFORM_VAR_oss_endpoint", setting("S3"));
    apply.env("AWS_ACCESS_KEY_ID", setting("S3_KEY")).env("AWS_SECRET_ACCESS_KEY", setting("S3_SECRET"));
    Outcome::from(apply.output().unwrap()).ok();
    let rows = database.sql("SELECT id, name, years FROM person ORDER BY id");
    assert_eq!(rows, "1|james|10\n2|o'bond|20\n7|Customer#7|27\n8|Customer#8|28");
    assert_eq!(lake.text("tpch/copies").replace('\u{1}', "|"), "7|Customer#7|27\n8|Customer#8|28\n");
}

on_mysql_and_mariadb!(files_in_a_bucket_and_literal_rows_go_into_a_mapped_table);

#[test]
fn formats_partitions_and_variables_carry_over() {
    let project = script(
        r#"CREATE EXTERNAL TABLE IF NOT EXISTS `lake`.`hive` (id INT COMMENT 'the key', at TIMESTAMP) COMMENT 'raw'
           ROW FORMAT DELIMITED FIELDS TERMINATED BY '\001' LINES TERMINATED BY '\n' NULL DEFINED AS 'nil'
           STORED AS INPUTFORMAT 'org.apache.hadoop.mapred.TextInputFormat' OUTPUTFORMAT 'x.HiveIgnoreKeyTextOutputFormat';
           CREATE EXTERNAL TABLE quoted (id int, name varchar) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'
           WITH SERDEPROPERTIES ("separatorChar" = ";") LOCATION 'elsewhere/quoted.csv'
           TBLPROPERTIES ('skip.header.line.count' = '1', 'auto.create.location' = 'true');
           CREATE EXTERNAL TABLE events (id int, tags array<struct<a:string>>) STORED AS JSON;
           CREATE EXTERNAL TABLE daily (id int, name string, at timestamp, tags string) PARTITIONED BY (dt string) STORED AS PARQUET;
           MSCK REPAIR TABLE daily; -- a comment; with a semicolon
           INSERT OVERWRITE TABLE daily PARTITION (dt = '${hiveconf:day}')
           WITH few AS (SELECT * FROM HIVE WHERE id <= ${most})
           SELECT few.id, q.name, at, tags FROM few JOIN quoted q ON q.id = few.id JOIN events ON lake.events.id = q.id"#,
    );
    project.write("lake/hive/0", "1\u{1}2026-03-01 08:00:00\n2\u{1}nil\n3\u{1}nil\n");
    project.write("elsewhere/quoted.csv", "id;name\n1;\"a;b\"\n2;c\n3;d\n");
    project.write("lake/events/0.json", "{\"id\":1,\"tags\":[]}\n{\"id\":2}\n{\"id\":3}\n");
    convert(&project, &["script.sql"]).says("Unknown property on script.sql line 7").says("MSCK is not converted");
    project.write("a.auto.sfvars", "day = \"it's\"\nmost = 2");
    project.converge();
    let rows = project.query("SELECT * FROM lake.daily ORDER BY id");
    assert_eq!(rows, "1,\"a;b\",2026-03-01 08:00:00,[],it's\n2,c,,,it's");
}

#[test]
fn functions_keep_their_meaning() {
    let cases = [
        ("5 / 2", "2.5"),
        ("concat('a', NULL)", "\\N"),
        ("concat(1, 2, '\\'')", "12'"),
        ("greatest(1, NULL)", "\\N"),
        ("if(1 > 2, 'a', \"b\")", "b"),
        ("date_format('2026-03-01 08:05:09', '%Y %M %i:%s')", "2026 March 05:09"),
        ("date_format(date_parse('01/03/2026', '%d/%m/%Y'), 'yyyyMMdd')", "20260301"),
        ("from_unixtime(86400)", "1970-01-02 00:00:00"),
        ("year('2026-03-01')", "2026"),
        ("substr('abcdef', -2)", "ef"),
        ("substr('abcdef', 0, 2)", "ab"),
        ("regexp_replace('a1b2', '\\\\d', '')", "ab"),
        ("'abc' RLIKE 'b'", "true"),
        ("log(1)", "0"),
        ("CAST('7' AS SIGNED)", "7"),
        ("CAST('7' AS SIGNED)", "7"),
    ];
    check_values(&cases).says("Check a division");
}

/// Computes each expression over one row, whose columns have known types.
#[track_caller]
fn check_values(cases: &[(&str, &str)]) -> Outcome {
    let columns: Vec<_> = (0..cases.len()).map(|index| format!("c{index} string")).collect();
    let expressions: Vec<_> = cases.iter().map(|(sql, _)| *sql).collect();
    let project = script(&format!(
        "CREATE TABLE s (n int, `div` int, price decimal(10,3), x double, digits string, day string, ts timestamp, nothing string);
         CREATE TABLE t ({}); INSERT INTO t SELECT {} FROM s LIMIT 0, 1",
        columns.join(", "),
        expressions.join(", ")
    ));
    project.write("lake/s/0", "7|0|-1.995|1.005|10|2026-02-28|2026-03-01 10:20:30|\\N\n".replace('|', "\u{1}"));
    let outcome = convert(&project, &["script.sql"]).omits("Check a function");
    project.apply();
    let row = project.query("SELECT * FROM lake.t");
    // In CSV, NULL is nothing and empty text is in quotes.
    let as_in_hive = |field| match field {
        "" => "\\N",
        "\"\"" => "",
        _ => field,
    };
    let written: Vec<_> = row.split(',').map(as_in_hive).collect();
    assert_eq!(written.len(), cases.len(), "{row}");
    let wrong: Vec<_> = cases.iter().zip(written).filter(|((_, expected), value)| expected != value).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
    outcome
}

#[test]
fn operators_and_casts_keep_their_meaning() {
    check_values(&[
        ("7 div 2 + 1", "4"),
        ("-n DIV 2", "-3"),
        ("2 * n div 4 * 2", "6"),
        ("7.5 div 2", "3"),
        ("1234567890123456789 div 10", "123456789012345678"),
        ("n div s.div", "\\N"),
        ("n / `div`", "\\N"),
        ("n mod 0", "\\N"),
        ("pmod(-n, 3)", "2"),
        ("mod(n + 1, 3)", "2"),
        ("'10' + 1", "11"),
        ("-digits * '1.5'", "-15"),
        ("substr(day, 1, 4) - 1", "2025"),
        ("round(digits / 4) + abs(digits) + floor(digits)", "23"),
        ("cast(1.9 as int)", "1"),
        ("cast(price as bigint)", "-1"),
        ("cast(n / 2 as int)", "3"),
        ("cast('1.9' as int)", "1"),
        ("cast(n > 1 as int)", "1"),
        ("cast(case when n > 1 then 2.5 end as int)", "2"),
        ("cast(1.9 as signed)", "2"),
        ("try_cast('abc' as int)", "\\N"),
        ("cast(price as decimal(10,2))", "-2.00"),
        ("cast(x as decimal(10,2))", "1.01"),
        ("cast(price / 3 as decimal(10,1))", "-0.7"),
        ("cast(2.5 as decimal)", "3"),
        ("truncate(price, 3)", "-1.995"),
        ("sign(price)", "-1"),
        ("cast(ts as string)", "2026-03-01 10:20:30"),
        ("cast(ts as varchar(13))", "2026-03-01 10"),
        ("substr(ts, 1, 13)", "2026-03-01 10"),
        ("concat_ws('/', ts, nothing, n) || ts", "2026-03-01 10:20:30/72026-03-01 10:20:30"),
        ("isnull(nothing)", "true"),
        ("(SELECT cast(price / 2 as double) FROM (SELECT 3 AS price) a)", "1.5"),
    ]);
}

#[test]
fn functions_of_dates_and_patterns_keep_their_meaning() {
    check_values(&[
        ("date_add(day, 1)", "2026-03-01"),
        ("date_sub(ts, n - 6)", "2026-02-28"),
        ("date_add(day, interval 1 day)", "2026-03-01"),
        ("date_sub(day, interval 1 hour)", "2026-02-27 23:00:00"),
        ("date_add('2026-01-31 08:00:00', interval 1 month)", "2026-02-28 08:00:00"),
        ("ts - interval '1' day", "2026-02-28 10:20:30"),
        ("adddate(ts, 1)", "2026-03-02 10:20:30"),
        ("date_add('hour', -2, ts)", "2026-03-01 08:20:30"),
        ("datediff(ts, '2026-02-27 23:00:00')", "2"),
        ("add_months(day, 1)", "2026-03-31"),
        ("add_months('2026-03-30', -1)", "2026-02-28"),
        ("last_day(ts)", "2026-03-31"),
        ("trunc(day, 'MM')", "2026-02-01"),
        ("concat(dayofweek(ts), weekday(ts), dayofyear(ts), weekofyear(ts))", "16609"),
        ("unix_timestamp('1970-01-02 00:00:00')", "86400"),
        ("from_unixtime(unix_timestamp('20260301', 'yyyyMMdd'), 'yyyy-MM-dd')", "2026-03-01"),
        ("datediff(curdate(), current_date)", "0"),
        ("split(day, '-')[0]", "2026"),
        (r"split('a|b|', '\\|')[2]", ""),
        ("split('a.b', '[.]')[2]", "\\N"),
        ("split(day, '-')[-2]", "\\N"),
        ("size(split('', ',')) + size(split(nothing, ','))", "0"),
        ("concat_ws('/', split(day, '-'))", "2026/02/28"),
        (r"regexp_extract(day, '-(\\d+)-(\\d+)', 2)", "28"),
        (r"regexp_extract('张三ab', '(\\w+)')", "ab"),
        ("regexp_extract(day, '0[0-9]-', 0)", "02-"),
        ("regexp_extract('b', '(a)?(b)', 2)", "b"),
        ("regexp_extract(day, '(x)', 1)", ""),
        ("regexp_extract(nothing, '(x)', 1)", "\\N"),
        (r"regexp_replace('ab', '(a)', '$1x\\$')", "ax$b"),
        ("concat(locate('02-', day), space(1), substring_index(day, '-', -1))", "6 28"),
    ])
    .says("Check an index");
}

#[test]
fn null_sorts_lowest() {
    let project = script(
        "CREATE TABLE s (u int); CREATE TABLE t (name string, u int);
         INSERT INTO t SELECT 'window', u FROM (SELECT u, row_number() OVER (ORDER BY u DESC) rn FROM s) a WHERE rn = 1
         UNION ALL SELECT 'named', u FROM (SELECT u, rank() OVER w rn FROM s WINDOW w AS (ORDER BY u)) b WHERE rn = 1
         UNION ALL (SELECT 'top', u FROM s ORDER BY u DESC LIMIT 1)
         UNION ALL (SELECT 'said', u FROM s ORDER BY u NULLS LAST LIMIT 1)",
    );
    project.write("lake/s/0", "5\n\\N\n3\n");
    convert(&project, &["script.sql"]);
    project.apply();
    assert_eq!(project.query("SELECT * FROM lake.t ORDER BY name"), "named,\nsaid,3\ntop,5\nwindow,5");
}

#[test]
fn what_cannot_be_kept_is_said() {
    let project = script(
        "CREATE TABLE t (v string);
         INSERT INTO t SELECT concat(get_json_object('${doc}', '$.a'), split('a b', ' +'), initcap('a'))",
    );
    let outcome = convert(&project, &["script.sql"]).says("# This appends its input once");
    outcome.says("This get_json_object has no exact").says("This split has no exact").says("initcap is kept");
}

#[test]
fn a_script_converts_the_same_however_it_was_saved() {
    let (project, sql) = (Project::empty(), format!("--lake\n{LAKE}CREATE TABLE t (id int)\n"));
    let converted = |sql: &str| {
        project.write("script.sql", sql);
        project.run(&["convert", "script.sql"])
    };
    let expected = converted(&sql).says("table \"t\"").stdout;
    for saved in
        [sql.replace('\n', "\r"), sql.replace('\n', "\r\n"), sql.replace(' ', "\u{a0}"), format!("\u{feff}{sql}")]
    {
        assert_eq!(converted(&saved).ok().stdout, expected);
    }
    converted("-- nothing").fails("Nothing to convert");
}

#[test]
fn every_fault_of_a_script_is_reported_with_its_line() {
    let project = script(
        "CREATE EXTERNAL TABLE a (id int) STORED AS AVRO;
         CREATE EXTERNAL TABLE b (tags array<int>);
         CREATE EXTERNAL TABLE lak.c (id int);
         CREATE EXTERNAL TABLE d (id int) PARTITIONED BY (dt string);
         CREATE EXTERNAL TABLE d (id bigint);
         INSERT OVERWRITE TABLE d PARTITION (dt) SELECT 1, 'x';
         INSERT INTO d SELECT * FROM missing;
         INSERT INTO d (idd) VALUES (1);
         INSERT INTO d SELECT 1 +;
         ALTER TABLE d ADD COLUMNS (x int);
         CREATE SCHEMA o WITH DBPROPERTIES (catalog = 'ots', location = 'x');
         CREATE EXTERNAL TABLE lake.e (id int) LOCATION 'hdfs://node/e'",
    );
    let summaries = "Unsupported format, Unsupported type, Unknown schema, , Table created twice, Unsupported statement, \
        Unknown table, Unknown column, Invalid SQL, Unsupported statement, Unsupported catalog, Unsupported location";
    let mut outcome = project.run(&["convert", "script.sql"]).exits(1);
    for (line, summary) in (2..).zip(summaries.split(", ")).filter(|(_, summary)| !summary.is_empty()) {
        outcome = outcome.says(&format!("{summary} on script.sql line {line}:"));
    }
    assert_eq!(outcome.stdout, "");
}
