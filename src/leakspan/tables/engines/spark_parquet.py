"""Parquet on Spark, read so that no cell raises."""

from typing import Any

from leakspan.core.errors import InputError, import_extra

# From the first day of the year 1 to the last of 9999.
_MILLISECONDS = (-62_135_596_800_000, 253_402_300_799_999)


def read_parquet(session: Any, path: str) -> Any:
    """The folder as a DataFrame.

    Spark turns a timestamp in milliseconds into microseconds as it reads, and raises if one overflows.
    So such a column is read as integers and converted here, where a cell out of range becomes null.
    """
    frame = session.read.parquet(path, mergeSchema=True)
    kinds = {name: kind for name, kind in frame.dtypes if kind.startswith("timestamp")}
    names = _stored_in_milliseconds(session, frame, path) if kinds else set()
    if not names:
        return frame
    types, functions = (import_extra(f"pyspark.sql.{module}", "spark") for module in ("types", "functions"))
    fields = [types.StructField(f.name, types.LongType()) if f.name in names else f for f in frame.schema]
    frame = session.read.schema(types.StructType(fields)).parquet(path)
    for name in names:
        stored = functions.col("`{}`".format(name.replace("`", "``")))
        known = functions.when(stored.between(*_MILLISECONDS), stored)
        if kinds[name] == "timestamp_ntz":
            epoch = functions.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")
            frame = frame.withColumn(name, functions.timestamp_add("MILLISECOND", known, epoch))
        else:
            frame = frame.withColumn(name, functions.timestamp_millis(known))
    return frame


def _stored_in_milliseconds(session: Any, frame: Any, path: str) -> set[str]:
    """Such columns, by the parts' footers alone. PySpark does not tell a timestamp's unit."""
    jvm, settings = session._jvm, session._jsc.hadoopConfiguration()
    parquet = jvm.org.apache.parquet.hadoop
    units: dict[str, set[bool]] = {}
    for file in frame.inputFiles():
        located = jvm.org.apache.hadoop.fs.Path(jvm.java.net.URI(file))
        reader = parquet.ParquetFileReader.open(parquet.util.HadoopInputFile.fromPath(located, settings))
        try:
            for field in reader.getFileMetaData().getSchema().getFields():
                is_milliseconds = str(field.getLogicalTypeAnnotation()).startswith("TIMESTAMP(MILLIS")
                units.setdefault(field.getName(), set()).add(is_milliseconds)
        finally:
            reader.close()
    for name in (name for name, found in units.items() if len(found) > 1):
        raise InputError(f"The parts of {path} store {name!r} in unlike units. Write them again with one.")
    return {name for name, found in units.items() if found == {True}}
