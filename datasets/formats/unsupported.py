"""Formats that are not read, and how to convert each."""

from boostbench.errors import InputError

SAVE = ".to_parquet(NEW)"
SPREADSHEET = "a spreadsheet program: save it as .xlsx or CSV"
FORMATS = {
    (".arff",): ("ARFF", "Weka: save it as CSV"),
    (".avro",): ("Avro", 'spark.read.format("avro").load(FILE).write.parquet(NEW)'),
    (".xls", ".xlsb"): ("Excel's binary format", SPREADSHEET),
    (".ods",): ("OpenDocument", SPREADSHEET),
    (".numbers",): ("Apple Numbers", SPREADSHEET),
    (".pkl", ".pickle"): ("Python's pickle", f"pandas.read_pickle(FILE){SAVE}"),
    (".dta",): ("Stata", f"pandas.read_stata(FILE){SAVE}"),
    (".sav", ".zsav"): ("SPSS", f"pandas.read_spss(FILE){SAVE}"),
    (".sas7bdat", ".xpt"): ("SAS", f'pandas.read_sas(FILE, encoding="infer"){SAVE}'),
    (".h5", ".hdf", ".hdf5"): ("HDF5", f"pandas.read_hdf(FILE){SAVE}"),
    (".xml",): ("XML", f"pandas.read_xml(FILE){SAVE}"),
    (".html", ".htm"): ("HTML", f"pandas.read_html(FILE)[0]{SAVE}"),
    (".npy", ".npz"): ("NumPy's format", f"pandas.DataFrame(ARRAY, columns=NAMES){SAVE}"),
    (".rds", ".rda", ".rdata"): ("R's format", "arrow::write_parquet(FRAME, NEW) in R"),
    (".db", ".sqlite", ".sqlite3", ".duckdb"): ("A database", f"pandas.read_sql(...){SAVE}"),
    (".tar", ".tgz", ".7z", ".rar"): ("An archive", "tar or 7z: unpack it, and name the folder"),
}


def refuse_unsupported(file: str, suffix: str) -> None:
    for suffixes, (name, conversion) in FORMATS.items():
        if suffix in suffixes:
            raise InputError(f"{file}: {name} is not supported. Convert it with {conversion}.")
