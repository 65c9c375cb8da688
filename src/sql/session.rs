//! DataFusion's settings.

use std::sync::{Arc, LazyLock};

use chrono::SubsecRound;
use datafusion::arrow::datatypes::{Field, FieldRef};
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList, MemorySchemaProvider,
};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::context::SessionState;
use datafusion::execution::{FunctionRegistry, SendableRecordBatchStream, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::TypePlanner;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;
use datafusion::sql::sqlparser::ast::{DataType as SqlType, TimezoneInfo};

use super::provider::{Feed, FeedSlot, SourceTable};
use super::spilling::{self, Plan};
use super::{Relation, exact, extremes, functions, guards, zone};
use crate::cast;
use crate::model::{Bindings, ColumnShape, ColumnType};

static BASE: LazyLock<SessionState> = LazyLock::new(|| {
    // One partition keeps rows in source order, so that a LIMIT repeats.
    let mut config = SessionConfig::new().with_target_partitions(1).with_batch_size(spilling::MAX_BATCH_ROWS);
    let options = config.options_mut();
    options.sql_parser.parse_float_as_decimal = true;
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.map_string_types_to_utf8view = false;
    // A hash join cannot spill.
    options.optimizer.prefer_hash_join = false;
    options.optimizer.enable_round_robin_repartition = false;
    let mut session = SessionStateBuilder::new()
        .with_config(config)
        .with_runtime_env(spilling::runtime())
        .with_expr_planners(vec![Arc::new(zone::AtTimeZone)])
        .with_default_features()
        .with_type_planner(Arc::new(Microseconds))
        .with_analyzer_rules(exact::analyzer_rules())
        .build();
    // It is DataFusion's own `AT TIME ZONE`, which guesses at a time that the clocks showed twice.
    session.deregister_udf("timezone").expect("a session gives up any function");
    for function in functions::all().chain([guards::widen()]) {
        session.register_udf(function).expect("a session takes any function");
    }
    for function in extremes::all() {
        session.register_udaf(function).expect("a session takes any function");
    }
    session
});

pub fn new(relations: &[Relation], columns: &[Vec<ColumnShape>], bindings: &Bindings) -> Result<SessionState> {
    let catalog = Arc::new(MemoryCatalogProvider::new());
    for (index, (relation, columns)) in relations.iter().zip(columns).enumerate() {
        let schema = catalog.schema(&relation.schema).unwrap_or_else(|| Arc::new(MemorySchemaProvider::new()));
        schema.register_table(relation.name.clone(), Arc::new(SourceTable::new(index, columns)))?;
        catalog.register_schema(&relation.schema, schema)?;
    }
    let (mut session, catalogs) = (BASE.clone(), MemoryCatalogProviderList::new());
    catalogs.register_catalog(session.config_options().catalog.default_catalog.clone(), catalog);
    session.register_catalog_list(Arc::new(catalogs));
    if let Some(zone) = bindings.time_zone {
        session.config_mut().options_mut().execution.time_zone = Some(zone.name().parse()?);
        let functions = session.scalar_functions().values();
        for function in
            Vec::from_iter(functions.filter_map(|it| it.inner().with_updated_config(session.config_options())))
        {
            session.register_udf(function.into())?;
        }
    }
    session.mark_start_execution();
    // In whole seconds, `now()` fits every date and time column.
    session.execution_props_mut().query_execution_start_time =
        bindings.now.or(Some(chrono::Utc::now().trunc_subsecs(0)));
    Ok(session)
}

pub async fn execute(
    session: &SessionState,
    plan: &LogicalPlan,
    feed: Arc<dyn Feed>,
) -> Result<SendableRecordBatchStream> {
    let session = fed(session, &Arc::new(FeedSlot::new(feed, 1)));
    // The planner chooses a sort-merge join only for several partitions. The optimizer then makes them one.
    let mut drafting = SessionStateBuilder::new_from_existing(session.clone())
        .with_physical_optimizer_rules(vec![Arc::new(OptimizeAs(session.clone()))])
        .build();
    drafting.config_mut().options_mut().execution.target_partitions = 2;
    let optimized = DefaultPhysicalPlanner::default().create_physical_plan(plan, &drafting).await?;
    execute_stream(spilling::within_memory(optimized)?, session.task_ctx())
}

/// All the rules of another session, under its settings.
#[derive(Debug)]
struct OptimizeAs(SessionState);

impl PhysicalOptimizerRule for OptimizeAs {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        DefaultPhysicalPlanner::default().optimize_physical_plan(plan, &self.0, |_, _| ())
    }

    fn name(&self) -> &str {
        "optimize_as"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

/// The session whose scans read from this feed.
pub fn fed(session: &SessionState, slot: &Arc<FeedSlot>) -> SessionState {
    let mut session = session.clone();
    session.config_mut().set_extension(Arc::clone(slot));
    session.config_mut().options_mut().execution.target_partitions = slot.partitions;
    session
}

/// DataFusion's own times are in nanoseconds, which end in 2262.
#[derive(Debug)]
struct Microseconds;

impl TypePlanner for Microseconds {
    fn plan_type_field(&self, sql_type: &SqlType) -> Result<Option<FieldRef>> {
        let column_type = match sql_type {
            SqlType::Timestamp(None, TimezoneInfo::Tz | TimezoneInfo::WithTimeZone) => {
                ColumnType::Instant { digits: 6 }
            }
            SqlType::Timestamp(None, _) | SqlType::Datetime(_) => ColumnType::DateTime { digits: 6 },
            SqlType::Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => ColumnType::Time { digits: 6 },
            _ => return Ok(None),
        };
        Ok(Some(Arc::new(Field::new("", cast::arrow_type(&column_type), true))))
    }
}
