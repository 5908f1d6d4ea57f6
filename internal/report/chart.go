package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"podchurn/internal/result"
)

// Chart is a set of series on shared axes.
type Chart struct {
	Title, XLabel, YLabel string
	Series                []Series
	// XTicks, where set, replace the numbers on the x axis.
	XTicks []plot.Tick
	// XMax lets charts of one span share their x axis.
	XMax       float64
	LogY, Bars bool
	// WholeX is for an x axis that counts from 1.
	WholeX bool
	// YUnit, where set, writes the numbers on the y axis with their unit.
	YUnit func(float64) string
	// Markers are vertical lines.
	Markers []plot.Tick
	// Small charts stand three or four in a row.
	Small bool
}

// Series is one line, or one set of dots.
type Series struct {
	Name         string
	Points       plotter.XYs
	Dashed, Dots bool
	// Alarming series are drawn in red.
	Alarming bool
}

func (s *Series) add(x, y float64) {
	if !math.IsNaN(x+y) && !math.IsInf(x+y, 0) {
		s.Points = append(s.Points, plotter.XY{X: x, Y: y})
	}
}

// The palette stays distinct for the common kinds of colour blindness.
var (
	palette  = []color.RGBA{{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {86, 180, 233, 255}}
	alarmRed = color.RGBA{207, 34, 46, 255}
	gridGrey = color.Gray{Y: 228}
)

func (c *Chart) colour(i int) color.RGBA {
	if c.Series[i].Alarming {
		return alarmRed
	}
	return palette[i%len(palette)]
}

func hex(c color.RGBA) string { return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B) }

type legendEntry struct{ Name, Colour string }

// legend goes in the caption, where it covers no data.
func (c Chart) legend() []legendEntry {
	var entries []legendEntry
	for i := range c.Series {
		if c.Series[i].Name != "" && len(c.Series[i].Points) > 0 {
			entries = append(entries, legendEntry{c.Series[i].Name, hex(c.colour(i))})
		}
	}
	return entries
}

func (c *Chart) svg() (string, error) {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = c.XLabel, c.YLabel
	sans := font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font = sans
		axis.Tick.Label.Font = sans
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = gridGrey, gridGrey
	p.Add(grid)
	for i := range c.Series {
		if err := c.draw(p, i); err != nil {
			return "", err
		}
	}
	c.scale(p)
	for _, marker := range c.Markers {
		if err := mark(p, marker, sans); err != nil {
			return "", err
		}
	}
	// The text has one size, so a narrower canvas is what keeps it legible on a phone.
	canvas := vgsvg.New(340, 140)
	if c.Small {
		canvas = vgsvg.New(270, 115)
	}
	p.Draw(draw.Crop(draw.New(canvas), 2, -8, 2, -6))
	var svg strings.Builder
	_, err := canvas.WriteTo(&svg)
	_, inline, _ := strings.Cut(svg.String(), "<svg")
	return `<svg role="img"` + strings.ReplaceAll(inline, "Liberation Sans", "Liberation Sans,Arial,sans-serif"), err
}

func (c *Chart) draw(p *plot.Plot, i int) error {
	s := &c.Series[i]
	if len(s.Points) == 0 {
		return nil
	}
	if c.Bars {
		bars, err := plotter.NewBarChart(plotter.YValues{XYer: s.Points}, 36)
		if err == nil {
			bars.Color = c.colour(i)
			bars.LineStyle.Width = 0
			p.Add(bars)
		}
		return err
	}
	line, dots, err := plotter.NewLinePoints(s.Points)
	if err != nil {
		return err
	}
	line.Color = c.colour(i)
	line.Width = 1.4
	dots.Color = c.colour(i)
	dots.Shape = draw.CircleGlyph{}
	dots.Radius = 2.2
	if len(s.Points) > 60 {
		dots.Radius = 1
	}
	if s.Dashed {
		line.Dashes = []vg.Length{4, 3}
	}
	if !s.Dots {
		p.Add(line)
	}
	if s.Dots || len(s.Points) <= 3 {
		p.Add(dots)
	}
	return nil
}

func (c *Chart) scale(p *plot.Plot) {
	if c.LogY {
		p.Y.Min = math.Pow(10, math.Floor(math.Log10(p.Y.Min)))
		p.Y.Max = math.Pow(10, math.Floor(math.Log10(p.Y.Max))+1)
		var ticks plot.ConstantTicks
		for ms := p.Y.Min; ms < 2*p.Y.Max; ms *= 10 {
			ticks = append(ticks, plot.Tick{Value: ms, Label: millis(ms)})
		}
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, ticks
	} else {
		c.scaleY(p)
	}
	p.X.Min = min(p.X.Min, 0)
	p.X.Max = max(p.X.Max, c.XMax)
	p.X.Tick.Marker = plot.TickerFunc(roundTicks)
	if c.WholeX {
		p.X.Min, p.X.Max = 0.5, p.X.Max+0.5
		p.X.Tick.Marker = plot.ConstantTicks(slices.DeleteFunc(roundTicks(p.X.Min, p.X.Max), isFraction))
	}
	if c.XTicks != nil {
		p.X.Tick.Marker = plot.ConstantTicks(c.XTicks)
	}
}

func isFraction(t plot.Tick) bool { return t.Value != math.Round(t.Value) }

// scaleY begins at zero, fits the data however small it is, and has no fractional ticks for counts.
func (c *Chart) scaleY(p *plot.Plot) {
	isWhole := !slices.ContainsFunc(c.Series, func(s Series) bool {
		return slices.ContainsFunc(s.Points, func(point plotter.XY) bool { return isFraction(plot.Tick{Value: point.Y}) })
	})
	p.Y.Min = min(1.1*p.Y.Min, 0)
	p.Y.Max = max(1.15*p.Y.Max, 0)
	if p.Y.Min == p.Y.Max {
		p.Y.Max = 1
	}
	ticks := roundTicks(p.Y.Min, p.Y.Max)
	if isWhole {
		ticks = slices.DeleteFunc(ticks, isFraction)
	}
	for i, tick := range ticks {
		if c.YUnit != nil && tick.Value != 0 {
			ticks[i].Label = c.YUnit(tick.Value)
		} else if tick.Value >= 1000 {
			ticks[i].Label = count(int64(tick.Value))
		}
	}
	p.Y.Tick.Marker = plot.ConstantTicks(ticks)
}

// roundTicks steps by 1, 2 or 5, with short labels.
func roundTicks(low, high float64) []plot.Tick {
	step := math.Pow(10, math.Floor(math.Log10((high-low)/6)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 6 {
			step *= factor
		}
	}
	var ticks []plot.Tick
	for n := math.Ceil(low / step); n*step <= high && len(ticks) < 10; n++ {
		ticks = append(ticks, plot.Tick{Value: n * step, Label: result.Number(n * step)})
	}
	return ticks
}

func mark(p *plot.Plot, marker plot.Tick, face font.Font) error {
	top := plotter.XY{X: marker.Value, Y: p.Y.Max}
	line, err := plotter.NewLine(plotter.XYs{{X: top.X, Y: p.Y.Min}, top})
	if err != nil {
		return err
	}
	label, err := plotter.NewLabels(plotter.XYLabels{XYs: plotter.XYs{top}, Labels: []string{" " + marker.Label + " "}})
	if err != nil {
		return err
	}
	line.Dashes = []vg.Length{2, 2}
	label.TextStyle[0].Font = face
	label.TextStyle[0].XAlign = draw.XRight
	label.TextStyle[0].YAlign = draw.YTop
	if marker.Value < (p.X.Min+p.X.Max)/3 {
		label.TextStyle[0].XAlign = draw.XLeft
	}
	p.Add(line, label)
	return nil
}
