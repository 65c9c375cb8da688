//! Joins and aggregates give the rows that they give on one machine.

use super::processes::{APPLY_JSON, Cluster, Process, figures};
use crate::support::fixtures::{CSV, external, query, table};
use crate::support::{Database, Engine, Lake, Project};

const BY_CITY: &str = "SELECT c.city, count(*) AS orders, sum(o.total) AS total, count(DISTINCT o.customer) AS buyers
    FROM lake.orders o JOIN db.customers c ON o.customer = c.id GROUP BY c.city";

const SHUFFLED: [&str; 12] = [
    BY_CITY,
    "SELECT o.id, c.city FROM lake.orders o FULL JOIN db.customers c ON o.customer = c.id AND o.total > 40",
    "SELECT count(*) AS n, min(day) AS first, round(avg(total), 2) AS mean, sum(id * 3) AS ids FROM lake.orders",
    "SELECT DISTINCT customer % 7 AS bucket, to_text(day, 'UTC', '%Y-%m') AS month FROM lake.orders",
    "SELECT customer, sum(total) AS total FROM lake.orders GROUP BY customer ORDER BY total DESC, customer LIMIT 5",
    "SELECT id FROM db.customers WHERE id NOT IN (SELECT max(customer) FROM lake.orders GROUP BY day)",
    "SELECT id FROM db.customers c WHERE NOT EXISTS (SELECT 1 FROM lake.orders WHERE customer = c.id)",
    "SELECT a.id, b.id AS next FROM lake.orders a JOIN lake.orders b ON a.id + 1 = b.id AND a.day <> b.day",
    "SELECT day, count(*) AS n FROM lake.orders GROUP BY day UNION ALL SELECT NULL, count(*) FROM db.customers",
    "SELECT day, customer % 2 AS odd, count(*) AS n FROM lake.orders GROUP BY ROLLUP (day, customer % 2)",
    "SELECT day, count(*) AS n FROM lake.orders WHERE total > (SELECT avg(total) FROM lake.orders) GROUP BY day
     UNION ALL SELECT NULL, count(*) FROM lake.orders WHERE id < 0",
    "SELECT c.city, o.n, d.city AS other FROM (SELECT customer, count(*) AS n FROM lake.orders GROUP BY customer) o
     JOIN db.customers c ON o.customer = c.id LEFT JOIN db.customers d ON d.id = o.n",
];

const ORDER_DEPENDENT: [&str; 4] = [
    "SELECT customer, count(*) AS n FROM lake.orders GROUP BY customer LIMIT 3",
    "SELECT day, sum(CAST(total AS double) / 7) AS total FROM lake.orders GROUP BY day",
    "SELECT day, string_agg(CAST(id AS string), ' ') AS ids FROM lake.orders GROUP BY day",
    "SELECT customer, row_number() OVER () AS n FROM (SELECT DISTINCT customer FROM lake.orders)",
];

struct Shop {
    lake: Lake,
    database: Database,
    project: Project,
}

impl Shop {
    /// `pipeline.qN` puts the result of each query in the table `qN`.
    fn new(queries: &[&str], settings: &str) -> Self {
        let (lake, database) = (Lake::bucket(), Database::new(Engine::Postgres));
        for file in 0..3 {
            let order = |id: u32| {
                let customer = if id.is_multiple_of(11) { String::new() } else { (id * 7 % 230).to_string() };
                format!("{id},{customer},{}.{:02},2026-0{}-1{}\n", id % 97, id % 89, id % 3 + 1, id % 5)
            };
            let rows: String = (file * 1000..(file + 1) * 1000).map(order).collect();
            lake.put(&format!("orders/{file}.csv"), format!("id,customer,total,day\n{rows}"));
        }
        database.sql("CREATE TABLE customers AS SELECT id, 'city ' || nullif(id % 13, 0) AS city FROM generate_series(20, 250) id");
        let mut hcl = [lake.schema("lake"), database.schema("db"), external("customers", "db")].concat();
        hcl += &table("orders", "lake", "id int, customer int, total decimal(10,2), day date", CSV);
        for (number, sql) in queries.iter().enumerate() {
            let name = format!("q{number}");
            hcl += &(table(&name, "db", "", "") + &query(&name, sql, &name, settings));
        }
        Self { project: Project::new(&hcl), lake, database }
    }

    /// Empties the table, so that its pipeline is due again.
    fn take_rows(&self, number: usize) -> String {
        let rows = self.database.sql(&format!("SELECT r::text FROM q{number} r ORDER BY 1; TRUNCATE q{number}"));
        assert!(!rows.is_empty(), "q{number} has no rows");
        rows
    }

    /// Returns how many pieces of stages each query had.
    fn compare(&self, queries: &[&str]) -> Vec<usize> {
        self.project.apply();
        let alone: Vec<_> = (0..queries.len()).map(|number| self.take_rows(number)).collect();
        let cluster = Cluster::of(&self.project);
        cluster.apply(&self.project).ok();
        self.project.assert_converged();
        let total = |text: String| cluster.count(&text).iter().sum::<usize>();
        let pieces = |(number, sql)| {
            assert_eq!(self.take_rows(number), alone[number], "{sql}");
            assert_eq!(total(format!("pipeline.q{number}: Wrote")), 1, "{sql}");
            total(format!("pipeline.q{number}: Computed"))
        };
        queries.iter().enumerate().map(pieces).collect()
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn joins_and_aggregates_are_shuffled_and_published_once() {
    let pieces = Shop::new(&SHUFFLED, "channels = 3").compare(&SHUFFLED);
    assert!(!pieces.contains(&0), "{pieces:?}");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_partition_larger_than_ballistas_messages_is_shuffled() {
    let large = ["SELECT count(DISTINCT repeat(md5(CAST(id AS string)), 500)) AS n FROM lake.orders"];
    assert_ne!(Shop::new(&large, "channels = 2").compare(&large), [0]);
}

#[test]
#[ignore = "needs scripts/test"]
fn the_extremes_of_floats_do_not_depend_on_where_a_nan_comes() {
    let extremes = ["SELECT id % 2 AS odd, min(x) AS least, max(x) AS most FROM (SELECT id, CAST(CASE
        WHEN id % 2 = 1 THEN '-Infinity' WHEN id % 1000 = 500 THEN 'NaN' ELSE CAST(id AS string) END AS double) AS x
        FROM lake.orders) GROUP BY 1"];
    let shop = Shop::new(&extremes, "");
    assert_ne!(shop.compare(&extremes), [0]);
    shop.project.apply();
    assert_eq!(shop.take_rows(0), "(0,0,NaN)\n(1,-Infinity,-Infinity)");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_query_that_depends_on_the_order_of_rows_runs_on_one_executor() {
    assert_eq!(Shop::new(&ORDER_DEPENDENT, "").compare(&ORDER_DEPENDENT), [0; 4]);
}

#[test]
#[ignore = "needs scripts/test"]
fn bad_rows_and_figures_of_every_stage_reach_the_summary() {
    let shop = Shop::new(&[BY_CITY], "mode = \"replace\"\n  max_errors = 1");
    for name in ["a", "b"] {
        shop.lake.put(&format!("orders/{name}.csv"), "id,customer,total,day\n1,x,1,2026-01-01\n");
    }
    let cluster = Cluster::of(&shop.project);
    cluster.apply(&shop.project).fails("line 2, column customer");
    shop.project.edit("max_errors = 1", "max_error_ratio = 0.0001");
    cluster.apply(&shop.project).fails("2 of 3233 rows are bad");
    assert!(!shop.project.path("state/rejects").exists());

    shop.project.edit("0.0001", "0.01");
    let shared = (figures(&cluster.run(&shop.project, APPLY_JSON).ok()), shop.take_rows(0));
    assert_eq!(shop.project.read_all("state/rejects").lines().count(), 2);
    assert_eq!((figures(&shop.project.run(APPLY_JSON).ok()), shop.take_rows(0)), shared);
}

#[test]
#[ignore = "needs scripts/test"]
fn sql_that_fails_in_a_stage_fails_the_run() {
    let shop = Shop::new(&["SELECT day, sum(id / (id - 2500)) AS n FROM lake.orders GROUP BY day"], "");
    Cluster::of(&shop.project).apply(&shop.project).fails("Query failed").says("Divide by zero");
    assert_eq!(shop.database.sql("SELECT count(*) FROM q0"), "0");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_query_is_computed_again_when_an_executor_dies_in_any_stage() {
    let shop = Shop::new(&[BY_CITY], "channels = 12");
    let alone = (figures(&shop.project.run(APPLY_JSON).ok()), shop.take_rows(0));
    let mut cluster = Cluster::empty().with_executor(&shop.project, &[]);
    for pieces in [0, 3, 8] {
        let dying = format!("cluster::before_report={pieces}*off->panic");
        cluster = cluster.with_executor(&shop.project, &[("FAILPOINTS", &dying)]);
        assert_eq!((figures(&cluster.run(&shop.project, APPLY_JSON).ok()), shop.take_rows(0)), alone);
        assert_eq!(cluster.count("before_report").pop(), Some(1));
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_job_that_stands_still_starts_over() {
    let shop = Shop::new(&[BY_CITY], "channels = 2");
    shop.project.apply();
    let alone = shop.take_rows(0);
    // It stays a member, and never tells the scheduler that its first piece is done.
    let silent = [("FAILPOINTS", "cluster::before_verdict=pause")];
    let cluster = Cluster::empty().with_executor(&shop.project, &silent).with_executor(&shop.project, &[]);
    let mut apply = shop.project.command(&["apply", "-auto-approve", &format!("-cluster={}", cluster.address)]);
    apply.env("FAILPOINTS", "cluster::impatient=return");
    Process::start(apply).end().ok();
    assert_eq!(shop.take_rows(0), alone);
    assert_eq!((cluster.count("Computed")[0], cluster.count("Wrote")), (1, vec![0, 1]));
    assert!(!cluster.scheduler.log().contains("has left"));
}
