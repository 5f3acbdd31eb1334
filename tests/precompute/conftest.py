import duckdb
import pytest


@pytest.fixture
def sql(tmp_path):
    def ask(query):
        with duckdb.connect(tmp_path / "r.duckdb", read_only=True) as connection:
            return connection.execute(query).fetchall()

    return ask
