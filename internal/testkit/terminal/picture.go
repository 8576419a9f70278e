package terminal

import (
	"cmp"
	"image"
	"image/color"
	"image/draw"
	"unicode/utf8"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomono"
	"golang.org/x/image/font/gofont/gomonobold"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/unjam-dev/unjam/internal/testkit"
)

// The size of a cell in pixels, which suits a font of 15 points.
const (
	cellWidth  = 9
	cellHeight = 20
	baseline   = 15
	margin     = 10
)

// Colors gives a terminal its ink and paper. Use it as Options.Prepare.
func Colors(ink, paper color.Color) func(*vt.Emulator) {
	return func(e *vt.Emulator) {
		e.SetDefaultForegroundColor(ink)
		e.SetDefaultBackgroundColor(paper)
	}
}

func (term *Terminal) face(ttf []byte) font.Face {
	parsed, err := opentype.Parse(ttf)
	testkit.Check(term.t, err)
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: 15, DPI: 72})
	testkit.Check(term.t, err)
	return face
}

// Picture draws the screen as it is now.
func (term *Terminal) Picture() (picture *image.RGBA) {
	faces := map[bool]font.Face{false: term.face(gomono.TTF), true: term.face(gomonobold.TTF)}
	term.Look(func(e *vt.Emulator) {
		picture = image.NewRGBA(image.Rect(0, 0, e.Width()*cellWidth+2*margin, e.Height()*cellHeight+2*margin))
		fill(picture, picture.Rect, e.BackgroundColor())
		for y := range e.Height() {
			for x := range e.Width() {
				cell := e.CellAt(x, y)
				if cell == nil || cell.Width == 0 {
					continue
				}
				ink, paper := cmp.Or(cell.Style.Fg, e.ForegroundColor()), cmp.Or(cell.Style.Bg, e.BackgroundColor())
				if cell.Style.Attrs&uv.AttrReverse != 0 {
					ink, paper = paper, ink
				}
				if cell.Style.Attrs&uv.AttrFaint != 0 {
					ink = blend(ink, paper, 6)
				}
				box := image.Rect(0, 0, cell.Width*cellWidth, cellHeight).Add(image.Pt(margin+x*cellWidth, margin+y*cellHeight))
				fill(picture, box, paper)
				if !drawShape(picture, box, cell.Content, ink, paper) {
					pen := font.Drawer{Dst: picture, Src: image.NewUniform(ink), Face: faces[cell.Style.Attrs&uv.AttrBold != 0], Dot: fixed.P(box.Min.X, box.Min.Y+baseline)}
					pen.DrawString(cell.Content)
				}
			}
		}
	})
	return picture
}

// drawShape draws lines and blocks to the edges of their cell, as terminals do, so that they join.
func drawShape(picture *image.RGBA, box image.Rectangle, content string, ink, paper color.Color) bool {
	middle := box.Min.Add(box.Size().Div(2))
	switch r, _ := utf8.DecodeRuneInString(content); {
	case r == '─':
		fill(picture, image.Rect(box.Min.X, middle.Y, box.Max.X, middle.Y+1), ink)
	case r == '│':
		fill(picture, image.Rect(middle.X, box.Min.Y, middle.X+1, box.Max.Y), ink)
	case r == '░':
		fill(picture, image.Rect(box.Min.X, box.Min.Y+2, box.Max.X, box.Max.Y-2), blend(ink, paper, 3))
	case '▁' <= r && r <= '█':
		fill(picture, image.Rect(box.Min.X, box.Max.Y-2-int(r-'▁'+1)*(cellHeight-4)/8, box.Max.X, box.Max.Y-2), ink)
	default:
		return false
	}
	return true
}

func fill(picture *image.RGBA, box image.Rectangle, paint color.Color) {
	draw.Draw(picture, box, image.NewUniform(paint), image.Point{}, draw.Src)
}

func blend(ink, paper color.Color, tenths uint32) color.Color {
	r1, g1, b1, _ := ink.RGBA()
	r2, g2, b2, _ := paper.RGBA()
	mix := func(a, b uint32) uint8 { return uint8((a*tenths + b*(10-tenths)) / 10 >> 8) }
	return color.RGBA{mix(r1, r2), mix(g1, g2), mix(b1, b2), 0xff}
}
