// Command bench measures the exporter beside nvbandwidth on one free GPU, and prints a Markdown table.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"slices"

	"github.com/alecthomas/kong"
)

type options struct {
	Exporter    string `arg:"" type:"existingfile" help:"The gpu-datapath-exporter binary."`
	Nvbandwidth string `arg:"" type:"existingfile" help:"An nvbandwidth binary."`
	Runs        int    `default:"10" help:"Runs of each command; medians are printed."`
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == partArgument {
		if err := runPart(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	var o options
	parsed := kong.Parse(&o)
	if o.Runs < 1 {
		parsed.Fatalf("--runs must be 1 or more")
	}
	b, err := newBenchmark(o)
	parsed.FatalIfErrorf(err)
	// Each pass runs everything once, so that drift in the machine reaches all commands alike.
	for pass := range o.Runs {
		fmt.Fprintf(os.Stderr, "pass %d of %d\n", pass+1, o.Runs)
		parsed.FatalIfErrorf(b.pass(context.Background()))
	}
	fmt.Printf("%s, driver %s, median of %d\n\n%s", b.gpu.Model, b.gpu.DriverVersion, o.Runs, b.samples.table())
}

// samples holds each figure's value from every pass.
type samples map[string][]float64

func (s samples) add(name string, value float64) { s[name] = append(s[name], value) }

func (s samples) median(name string) float64 {
	values := slices.Sorted(slices.Values(s[name]))
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
