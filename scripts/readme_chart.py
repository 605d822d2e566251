"""Draw one of a record's rate charts as a small SVG.

python scripts/readme_chart.py RECORD [--only GLOB] [--title TEXT] > docs/chart.svg
"""

import argparse
import sys
from fnmatch import fnmatchcase

import vl_convert

import wdsl
from wdsl.report.html.charts import rate_charts
from wdsl.report.html.vega import CONFIG, Colours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("record")
    parser.add_argument("--only", default="*", help="draw the first chart whose title matches")
    parser.add_argument("--title", help="in place of the chart's own title and its devices")
    parser.add_argument("--width", type=int, default=640, help="in pixels")
    arguments = parser.parse_args()
    try:
        record = wdsl.read_record(arguments.record)
    except wdsl.InputError as error:
        sys.exit(str(error))
    charts = rate_charts(record.results, Colours())
    chart = next((chart for chart in charts if fnmatchcase(chart.title, arguments.only)), None)
    if chart is None:
        sys.exit(f"no such chart; the record has: {'; '.join(each.title for each in charts) or 'none'}")
    devices = ", ".join(dict.fromkeys(target.name for target in record.environment.devices))
    title = {"text": arguments.title} if arguments.title else {"text": chart.title, "subtitle": devices}
    for layer in chart.spec["layer"] if chart.legend else ():
        layer["encoding"]["color"] = layer["encoding"]["color"] | {"legend": {"columns": 1}}
    # An image does not inherit the page's text colour, so it brings its own white background.
    frame = {
        "width": arguments.width,
        "padding": 12,
        "background": "white",
        "config": CONFIG | {"aria": False},
    }
    print(vl_convert.vegalite_to_svg(chart.spec | frame | {"title": title | {"anchor": "start"}}))


if __name__ == "__main__":
    main()
