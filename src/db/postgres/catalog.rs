//! Constraints, triggers, policies and sequences, from pg_catalog.

use super::Postgres;
use crate::db::backend::{
    Catalog, OtherSchema, Sequence, foreign_keys_from, other_schemas_from, referrers_from, sequences_from,
    unique_indexes_from,
};
use crate::db::{Connection, Dialect, ForeignKey, Referrer, TableName, Visibility, values_of};
use crate::error::Result;

#[async_trait::async_trait]
impl Catalog for Postgres {
    async fn object_id(&self, db: &mut Connection, table: &TableName) -> Result<Option<String>> {
        db.value(&format!("SELECT {}::oid", oid_of(table))).await
    }

    async fn referrers(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Referrer>> {
        let query = format!(
            "SELECT conrelid::regclass::text, max((confdeltype NOT IN ('a', 'r'))::int) FROM pg_constraint
             WHERE contype = 'f' AND confrelid IN ({}) GROUP BY 1",
            family_of(table)
        );
        Ok(referrers_from(&db.query(&query).await?))
    }

    async fn foreign_keys(&self, db: &mut Connection, table: &TableName) -> Result<Vec<ForeignKey>> {
        let query = format!(
            "SELECT k.oid, own.attname, nspname, relname, theirs.attname
             FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) AS pair (own_number, their_number)
             JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
             JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = own_number
             JOIN pg_attribute theirs ON theirs.attrelid = confrelid AND theirs.attnum = their_number
             WHERE contype = 'f' AND conrelid = {} ORDER BY 1",
            oid_of(table)
        );
        Ok(foreign_keys_from(&db.query(&query).await?))
    }

    /// The columns in an index's expressions and predicate are among its dependencies.
    async fn unique_indexes(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Vec<String>>> {
        let query = format!(
            "SELECT indexrelid, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
             WHERE indrelid IN ({}) AND indisunique AND (attnum = ANY (indkey) OR attnum IN (SELECT refobjsubid FROM pg_depend
                 WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid))
             ORDER BY 1, array_position(indkey::int2[], attnum)",
            family_of(table)
        );
        Ok(unique_indexes_from(&db.query(&query).await?))
    }

    async fn columns_in_use(&self, db: &mut Connection, table: &TableName) -> Result<Vec<String>> {
        let query = format!(
"SELECT a.attname FROM pg_depend AS d JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (d.refobjid, d.refobjsubid)
             WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = {}::regclass AND NOT (d.classid = 'pg_constraint'::regclass
             AND d.objid IN (SELECT oid FROM pg_constraint WHERE contype IN ('p', 'n')))",
self.text(&self.table(table)));
        db.query(&query).await.map(values_of)
    }

    async fn sequences(&self, db: &mut Connection, table: &TableName) -> Result<Vec<Sequence>> {
        let table = self.text(&self.table(table));
        let query = format!(
            "SELECT attname, objid FROM pg_attribute
             JOIN pg_depend ON classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = attrelid AND refobjsubid = attnum
             WHERE attrelid = to_regclass({table}) AND attidentity <> '' AND deptype = 'i'
             UNION ALL SELECT attname, seqrelid FROM pg_attribute JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
             JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid JOIN pg_sequence ON seqrelid = refobjid
             WHERE attrelid = to_regclass({table}) AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)' ORDER BY 2"
        );
        Ok(sequences_from(&db.query(&query).await?))
    }

    async fn has_hooks(&self, db: &mut Connection, table: &TableName) -> Result<Option<bool>> {
        let query = format!(
            "SELECT count(*) FROM pg_class c WHERE oid IN ({}) AND (relhasrules OR row_security_active(oid)
                 OR (relhassubclass AND relkind = 'r') OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal))",
            family_of(table)
        );
        Ok(Some(db.number(&query).await? > 0))
    }

    /// The bits of 19 in `tgtype` mean BEFORE UPDATE FOR EACH ROW. A trigger that always returns NEW skips nothing.
    async fn skips_only_redundant_updates(&self, db: &mut Connection, table: &TableName) -> Result<bool> {
        let query = format!(
            r"SELECT (bool_or(prosrc = 'suppress_redundant_updates_trigger') AND bool_and(NOT relhasrules AND NOT row_security_active(c.oid)
                 AND (prosrc = 'suppress_redundant_updates_trigger' OR lanname = 'plpgsql' AND prosrc !~* '\mreturn\M(?!\s+new\s*;)')))::int
             FROM pg_class c JOIN pg_trigger ON tgrelid = c.oid AND tgtype & 19 = 19
             JOIN pg_proc p ON p.oid = tgfoid JOIN pg_language l ON l.oid = prolang WHERE c.oid IN ({})",
            family_of(table)
        );
        Ok(db.number(&query).await? == 1)
    }

    /// The query gives a row only if row-level security applies, and 1 if a policy then lets the user read some rows.
    async fn visibility(&self, db: &mut Connection, table: &TableName) -> Result<Visibility> {
        let query = format!(
            "SELECT EXISTS (SELECT FROM pg_policy, unnest(polroles) AS role WHERE polrelid = {0} AND polpermissive AND polcmd IN ('r', '*')
                 AND polqual IS NOT NULL AND CASE WHEN role = 0 THEN true ELSE pg_has_role(role, 'USAGE') END)::int
             WHERE row_security_active({0})",
            oid_of(table)
        );
        Ok(match db.value(&query).await?.as_deref() {
            None => Visibility::All,
            Some("1") => Visibility::Some,
            Some(_) => Visibility::None,
        })
    }

    async fn other_schemas_with(&self, db: &mut Connection, name: &str, table: &TableName) -> Result<Vec<OtherSchema>> {
        let name = self.text(name);
        let query = format!(
            "SELECT nspname, {}, has_table_privilege(relowner, to_regclass({}), 'INSERT')::int
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relname = {name} AND relkind = 'r' AND c.oid <> to_regclass({name})",
            self.text(table.schema.as_deref().unwrap_or_default()),
            self.text(&self.table(table))
        );
        Ok(other_schemas_from(&db.query(&query).await?))
    }
}

fn oid_of(table: &TableName) -> String {
    format!("to_regclass({})", Postgres.text(&Postgres.table(table)))
}

/// A query for the oids of the table, its partitions and the tables that inherit from it.
fn family_of(table: &TableName) -> String {
    format!(
        "WITH RECURSIVE family (member) AS (SELECT {}::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member)
         SELECT member FROM family",
        oid_of(table)
    )
}
