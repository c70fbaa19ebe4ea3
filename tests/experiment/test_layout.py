"""Which package may import which is up to `lint-imports`."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("taxotune", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # On a cycle this raises an error that names it.
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
