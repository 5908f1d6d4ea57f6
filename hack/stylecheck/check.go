package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxColumns = 140

// check returns a line for each finding in one file.
func check(path, source string) ([]string, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	if err != nil {
		return nil, err
	}
	var findings []string
	report := func(line int, message string) {
		findings = append(findings, fmt.Sprintf("%s:%d: %s", path, line, message))
	}
	for i, line := range strings.Split(source, "\n") {
		if utf8.RuneCountInString(line) > maxColumns {
			report(i+1, fmt.Sprintf("the line is over %d columns", maxColumns))
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if message := checkNode(node); message != "" {
			report(files.Position(node.Pos()).Line, message)
		}
		return true
	})
	return findings, nil
}

func checkNode(node ast.Node) string {
	const ownLine = "give the statement before the semicolon its own line"
	switch node := node.(type) {
	case *ast.IfStmt:
		if node.Init != nil && !feeds(node.Init, node.Cond) {
			return ownLine
		}
	case *ast.SwitchStmt:
		if node.Init != nil && !feeds(node.Init, node) {
			return ownLine
		}
	case *ast.AssignStmt:
		if len(node.Rhs) > 2 || len(node.Rhs) == 2 && slices.ContainsFunc(node.Rhs, hasCall) {
			return "give each assignment its own line"
		}
	}
	return ""
}

// feeds reports whether init sets local variables from one expression, and user reads one of them.
func feeds(init ast.Stmt, user ast.Node) bool {
	assign, ok := init.(*ast.AssignStmt)
	if !ok || len(assign.Rhs) != 1 {
		return false
	}
	// Only an error is worth setting and testing in one line, unless the variable is new.
	if assign.Tok != token.DEFINE && (len(assign.Lhs) != 1 || types.ExprString(assign.Lhs[0]) != "err") {
		return false
	}
	isRead := false
	ast.Inspect(user, func(node ast.Node) bool {
		if name, ok := node.(*ast.Ident); ok {
			isRead = isRead || slices.ContainsFunc(assign.Lhs, func(set ast.Expr) bool { return types.ExprString(set) == name.Name })
		}
		return node != init
	})
	return isRead
}

func hasCall(expression ast.Expr) bool {
	found := false
	ast.Inspect(expression, func(node ast.Node) bool {
		_, isCall := node.(*ast.CallExpr)
		found = found || isCall
		return !found
	})
	return found
}
