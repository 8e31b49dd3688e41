export const dynamic = 'force-dynamic';

export default async function SalesReport({ searchParams }) {
  const end = Date.now() + Number((await searchParams).ms);
  let total = 0;
  while (Date.now() < end) {
    for (let i = 0; i < 1e6; i++) total = (total * 31 + i) | 0; // Line: SalesReport
  }
  return <p>{total}</p>;
}
