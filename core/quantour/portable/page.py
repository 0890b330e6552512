"""A graph as one web page, whose script runs it."""

import base64

import jinja2

from quantour.portable.program import Program


def page_bytes(program: Program, title: str) -> bytes:
    """Return the page, which needs no other file."""
    needed = program.graph.needed(program.outputs.values())
    places = {number: place for place, number in enumerate(needed)}
    nodes = [
        [
            node.operation,
            [places[number] for number in node.inputs],
            node.width,
            base64.b64encode(node.data.astype("<f8").tobytes()).decode(),
        ]
        for node in needed.values()
    ]
    inputs = {int(node.data): places[n] for n, node in needed.items() if node.operation == "Input"}
    fields = [field._asdict() | {"node": inputs.get(j)} for j, field in enumerate(program.fields)]
    model = {
        "nodes": nodes,
        "outputs": {name: places[number] for name, number in program.outputs.items()},
        "covariates": fields[: program.n_covariates],
        "responses": fields[program.n_covariates :],
        "levels": program.level.ravel().tolist(),
        "graded": program.graded,
    }
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("page.html").render(title=title, model=model).encode()
