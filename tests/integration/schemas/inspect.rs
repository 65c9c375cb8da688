//! `inspect` prints a configuration that changes nothing.

use super::setup::{exists, sqlite};
use crate::support::{Database, Engine, Lake, Outcome, Project, on_every_database, on_every_lake, setting};

on_every_database!(a_database_made_by_hand_is_declared_as_it_is);
on_every_lake!(a_folder_of_files_is_declared_and_can_be_queried);

const MYSQL: &str = r"
    CREATE TABLE natives (
      id bigint(20) unsigned AUTO_INCREMENT PRIMARY KEY COMMENT 'the ${key}', a tinyint(1) DEFAULT 1, b tinyint unsigned,
      c smallint DEFAULT -1, d mediumint, e int(5) zerofill DEFAULT 7, f decimal(65,30) DEFAULT 1.5, g float DEFAULT 0.1,
      h double DEFAULT 1e300, i float(7,3), j bit(1) DEFAULT b'1', k bit(64) DEFAULT b'101', l char(3) CHARACTER SET latin1,
      m varchar(20) COLLATE utf8mb4_bin NOT NULL DEFAULT 'it''s \\ %{x}\n', n binary(3) DEFAULT 'a', o varbinary(4) DEFAULT x'00ff',
      p tinytext, q text DEFAULT ('x'), r mediumtext, s longtext, t tinyblob, u blob, v mediumblob, w longblob,
      x date DEFAULT '0000-00-00', y time(3) DEFAULT '-100:00:00', z datetime(6) DEFAULT CURRENT_TIMESTAMP(6),
      aa timestamp NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, ab year DEFAULT 2024,
      ac enum('a','b,c','it''s') DEFAULT 'b,c', ad set('x','y') DEFAULT 'x,y', ae json, af geometry, ag point, ah linestring,
      ai polygon, aj multipoint, ak multilinestring, al multipolygon, am geometrycollection, an int AS (c + 1) VIRTUAL,
      ao varchar(40) DEFAULT (concat('a', 'b')), ap timestamp(3) NULL DEFAULT '2020-01-01 00:00:00.5', aq varchar(4) DEFAULT 'NULL',
      UNIQUE KEY both_of_them (m, c), KEY prefix (q(5)), FULLTEXT KEY words (s)
    ) CHARSET utf8mb4 COMMENT 'all of them';
    CREATE TABLE old (a int, b varchar(3), PRIMARY KEY (b(2))) ENGINE MyISAM CHARSET gbk;";

const POSTGRES: &str = r#"
    CREATE TYPE mood AS ENUM ('sad', 'it''s ok'); CREATE TYPE "Pair" AS (a int, b text);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE SCHEMA other; CREATE TYPE other.size AS ENUM ('s');
    CREATE TABLE natives (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, a serial, b smallint DEFAULT -1, c numeric DEFAULT 1.50,
      d numeric(100,50), e real DEFAULT 0.1, f double precision DEFAULT 'NaN', g money DEFAULT 1, h boolean DEFAULT true,
      i char(3) DEFAULT 'a', j varchar COLLATE "C", k text NOT NULL DEFAULT E'it''s \\ ${x}\n', l "char", m name,
      n bytea DEFAULT '\x00ff', o date DEFAULT 'infinity', p time(3), q timetz, r timestamp DEFAULT now(),
      s timestamptz(0) DEFAULT '2020-01-01 00:00+08', t interval DEFAULT '1 day', u interval year to month, v uuid DEFAULT gen_random_uuid(),
      w json DEFAULT '{"a":  1}', x jsonb DEFAULT '{}', y xml, z inet, aa cidr, ab macaddr, ac macaddr8, ad bit(3) DEFAULT B'101',
      ae varbit, af point, ag line, ah lseg, ai box, aj path, ak polygon, al circle, am tsvector, an tsquery, ao int4range,
      ap tstzmultirange, aq int[] DEFAULT '{1,2}', ar varchar(3)[][], "as" mood DEFAULT 'it''s ok', at mood[], au "Pair", av positive,
      aw other.size, ax oid, ay regclass, az pg_lsn, ba jsonpath, bb int GENERATED ALWAYS AS (b + 1) STORED, "BB" int, "B" int,
      bc timestamp(3)[], bd numeric(3,-1), be bpchar, UNIQUE (k, b)
    ) WITH (fillfactor = 80);
    CREATE INDEX lowered ON natives (lower(k)); CREATE INDEX ON natives USING gin (x);
    COMMENT ON TABLE natives IS 'all of them'; COMMENT ON COLUMN natives.id IS 'the key';
    CREATE TABLE parted (a int PRIMARY KEY) PARTITION BY RANGE (a); CREATE TABLE part PARTITION OF parted DEFAULT;
    CREATE TABLE nothing (); CREATE MATERIALIZED VIEW kept AS SELECT 1 AS a;"#;

const SQLITE: &str = r#"
    CREATE TABLE natives (
      id INTEGER PRIMARY KEY AUTOINCREMENT, a, b INT DEFAULT -1, c UNSIGNED BIG INT, d VARCHAR(20) COLLATE NOCASE NOT NULL DEFAULT 'it''s',
      e NVARCHAR(3), f CLOB, g BLOB DEFAULT x'00ff', h REAL DEFAULT 1e3, i DOUBLE PRECISION, j NUMERIC DEFAULT +1.50, k DECIMAL(30, 5),
      l BOOLEAN DEFAULT TRUE, m DATE DEFAULT (date('now')), n DATETIME DEFAULT CURRENT_TIMESTAMP, o JSON, p STRING, q money,
      r AS (b + 1), s TEXT DEFAULT "quoted", t BINARY, u TEXT DEFAULT 5, UNIQUE (d, b)
    );
    CREATE INDEX lowered ON natives (lower(d));
    CREATE TABLE exact (a TEXT PRIMARY KEY, b ANY) STRICT, WITHOUT ROWID;
    CREATE TABLE loose (a TEXT PRIMARY KEY);
    CREATE VIRTUAL TABLE words USING fts5 (body);"#;

fn a_database_made_by_hand_is_declared_as_it_is(database: &Database) {
    database.sql(match database.engine {
        Engine::MySql | Engine::MariaDb => MYSQL,
        Engine::Postgres => POSTGRES,
        Engine::Sqlite => SQLITE,
    });
    if database.engine == Engine::MariaDb {
        database.sql(
            "CREATE TABLE own (a uuid, b inet4, c inet6, d varchar(3) COLLATE utf8mb4_uca1400_ai_ci) CHARSET utf8mb4",
        );
    }
    database.sql(
        r#"CREATE TABLE "1 odd-name" ("a b" int, "名" int); CREATE INDEX plain ON "1 odd-name" ("名", "a b");
           CREATE VIEW seen AS SELECT id FROM natives"#,
    );
    let project = Project::empty();
    let inspected = project.run(&["inspect", &database.url()]).ok().says("Some things are left out");
    project.configure(&inspected.stdout);
    if database.engine != Engine::Sqlite {
        let password = database.server().password().unwrap().to_owned();
        project.write("a.auto.sfvars", format!("{}_password = \"{password}\"\n", database.name));
        assert!(!inspected.stdout.contains(&password));
    }
    project.run(&["fmt", "-check"]).ok();
    project.converge().says("0 added, 0 changed, 0 destroyed");
    inspected.says(r#"index "plain" { columns = ["名", "a b"] }"#).says(r#"column "k" {"#).says("external = true");
}

fn a_folder_of_files_is_declared_and_can_be_queried(lake: &Lake) {
    lake.put("orders/dt=2026-03-01/a.csv", "id;total;note\n1;2.50;x\n");
    lake.put("orders/dt=2026-03-02/a.csv", "id;total;note\n2;3.25;y\n");
    lake.put("events.jsonl", "{\"id\": 7, \"at\": \"2026-03-01\"}\n");
    let project = Project::empty();
    let endpoint = lake.location.starts_with("s3:").then(|| format!("-endpoint={}", setting("S3")));
    let run = |arguments: &[&str]| {
        let mut command = project.command(arguments);
        if endpoint.is_some() {
            command.env("AWS_ACCESS_KEY_ID", setting("S3_KEY")).env("AWS_SECRET_ACCESS_KEY", setting("S3_SECRET"));
        }
        Outcome::from(command.output().unwrap()).ok()
    };
    let arguments: Vec<_> = ["inspect", &lake.location].into_iter().chain(endpoint.as_deref()).collect();
    project.configure(&run(&arguments).says(r#"partition_by = ["dt"]"#).stdout);
    run(&["apply", "-auto-approve"]).says("2 added");
    run(&["plan", "-detailed-exitcode"]);
    let hcl = project.read("main.hcl");
    let label = hcl.split('"').nth(3).unwrap();
    let sql = format!(r#"SELECT max(o.dt), sum(o.id) + max(e.id) FROM "{label}".orders o, "{label}".events e"#);
    run(&["query", "-format=csv", &sql]).says("2026-03-02,10");
}

#[test]
#[ignore = "needs scripts/test"]
fn the_password_can_come_from_the_environment_under_any_scheme() {
    let database = Database::new(Engine::MariaDb);
    database.sql("CREATE TABLE people (id int)");
    let server = database.server();
    let url = format!("mariadb://{}@127.0.0.1:{}/{}", server.username(), server.port().unwrap(), database.name);
    let project = Project::empty();
    let output = project.command(&["inspect", &url]).env("SYNCFORM_PASSWORD", server.password().unwrap()).output();
    Outcome::from(output.unwrap()).ok().says(r#"table "people""#).omits(server.password().unwrap());
}

#[test]
fn inspecting_what_is_not_there_is_an_error_and_creates_nothing() {
    let (project, database) = (Project::empty(), sqlite());
    project.run(&["inspect", &format!("sqlite:{}", database.file())]).fails("Database not found");
    assert!(!std::path::Path::new(&database.file()).exists() && !exists(&database, "any"));
    project.run(&["inspect", "nowhere"]).fails("Location not found");
}
